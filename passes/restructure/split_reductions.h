#pragma once

#include "ir/graph.h"

namespace brz {

/// Does a long reduction to a few values in two steps. Threads share a reduction by its results, so
/// in one step most of them would be idle.
bool split_reductions(Graph& graph);

}  // namespace brz
