// The lists of passes that need no target. compiler/pipeline.cpp has the whole order.
#pragma once

#include <vector>

#include "passes/driver.h"
#include "passes/restructure/expand.h"

namespace brz {

/// These passes keep a graph free of any target, and are all that the interpreter needs.
std::vector<Pass> neutral_passes();

/// After the neutral passes, these give a graph the form that the code of all targets is made from.
std::vector<Pass> restructuring_passes(const HasKernel& has_kernel);

}  // namespace brz
