// All of Braze's C++ API.
#pragma once

#include "braze/error.h"
#include "braze/graph.h"
#include "braze/report.h"
#include "braze/session.h"
#include "braze/tensor.h"
#include "braze/version.h"
