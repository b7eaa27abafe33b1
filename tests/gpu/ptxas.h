#pragma once

#include "ir/graph.h"

namespace brz::testing {

bool has_ptxas();

/// Compiles the graph for sm_75, sm_80, sm_90 and sm_120, and has ptxas assemble each kernel that
/// it has not seen yet.
void check_assembles(const Graph& graph);

}  // namespace brz::testing
