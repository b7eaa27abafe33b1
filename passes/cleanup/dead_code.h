#pragma once

#include "ir/graph.h"

namespace brz {

/// Removes the nodes, the results of branches and the carried values of loops that no result,
/// effect or used symbol depends on.
bool remove_dead_code(Graph& graph);

}  // namespace brz
