#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace brz::testing {

/// Gives some nodes requests for the CPU and for two GPUs, puts some in colocation groups, and ties
/// some of the groups together. Conflicts are likely.
void scatter_requests(Graph& graph, uint64_t seed);

}  // namespace brz::testing
