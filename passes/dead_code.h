#pragma once

#include "ir/graph.h"

namespace brz {

/// Removes the nodes that no result, effect or used symbol depends on.
bool remove_dead_code(Graph& graph);

}  // namespace brz
