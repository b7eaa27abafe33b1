#pragma once

#include "ir/graph.h"

namespace brz {

/// Throws an error that names the node, unless every value and symbol is defined once and before
/// its uses, and every node has the types that its op's rule gives.
void verify(const Graph& graph);

/// Throws unless each node uses only values of its own device, transfers aside, and each cluster
/// and each colocation group is on one device.
void verify_placement(const Graph& graph);

}  // namespace brz
