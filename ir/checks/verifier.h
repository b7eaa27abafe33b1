#pragma once

#include "ir/graph.h"

namespace brz {

/// Throws an error that names the node, unless every value and symbol is defined once and before
/// its uses, and every node has the types that its op's rule gives.
void verify(const Graph& graph);
/// The same. When it throws, `suspect` is the node at fault, or null if the fault is the graph's.
void verify(const Graph& graph, const Node*& suspect);

/// Throws unless each node uses only values of its own device, transfers aside, and each cluster
/// and each colocation group is on one device.
void verify_placement(const Graph& graph);

}  // namespace brz
