// Finds the nodes that change a small part of a loop's carried value. Done in place, they keep a
// loop that fills or grows a tensor from taking quadratic time.
#pragma once

#include <optional>
#include <unordered_set>

#include "ir/graph.h"

namespace brz {

/// If `region` is a loop's body, the concats that add to the end of a carried value's memory.
std::unordered_set<const Node*> find_appends(const Region& region);

/// The same for the region of a GPU's cluster, whose loop stays outside it.
std::unordered_set<const Node*> find_appends_in_cluster(const Node& cluster);

/// The operand that a fusion scatters into or appends to, if it reads it for nothing else.
std::optional<size_t> updated_operand(const Node& fusion);

}  // namespace brz
