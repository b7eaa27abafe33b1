#pragma once

#include <functional>

#include "ir/graph.h"

namespace brz {

/// Turns an `attention` that is causal, or has a window, into a loop over blocks of queries, each
/// of which attends only to the keys that it can see. `is_on_cpu` picks the nodes.
bool skip_masked_keys(Graph& graph, const std::function<bool(const Node&)>& is_on_cpu);

}  // namespace brz
