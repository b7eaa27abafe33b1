// Finds the nodes that depend on constants alone and are worth computing only once.
#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace brz::interpreter {

using NodeSet = std::unordered_set<const Node*>;

/// Adds the invariant nodes of `region`, and of the `if`s and `while`s in it, to `invariant`, which
/// starts with the invariant parameters.
void find_invariant_nodes(const Region& region, NodeSet& invariant);

}  // namespace brz::interpreter
