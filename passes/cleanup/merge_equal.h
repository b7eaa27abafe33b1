#pragma once

#include "ir/graph.h"

namespace brz {

/// Lets one node stand for all that compute the same thing with the same placement.
bool merge_equal_nodes(Graph& graph);

}  // namespace brz
