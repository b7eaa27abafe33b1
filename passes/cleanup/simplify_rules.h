// The rewrites of `simplify`, by family. Each gives the node's replacement, or no value.
#pragma once

#include "ir/graph.h"

namespace brz {

Value simplify_elementwise(const Node& node);
Value simplify_structure(const Node& node);

/// The same scalar op on other operands, which are broadcast against each other.
Value rebuild_elementwise(const Node& node, const Values& operands);

}  // namespace brz
