#pragma once

#include <utility>
#include <vector>

#include "ir/op.h"

namespace brz {

/// The rows of the table of ops that declare composites.
std::vector<std::pair<Op, OpInfo>> composite_kinds();

}  // namespace brz
