#pragma once

#include "ir/graph.h"

namespace brz {

/// Replaces each composite with its decomposition, each `arg_reduce` with two reductions, which
/// fuse into one kernel, and each wide `concat` with a tree of narrow ones.
bool expand_composites(Graph& graph);

}  // namespace brz
