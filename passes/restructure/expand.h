#pragma once

#include "ir/graph.h"

namespace brz {

/// Whether the target that the composite will run on has a kernel for it.
using HasKernel = std::function<bool(const Node& composite)>;

/// Replaces each composite that has no kernel with its decomposition, each `arg_reduce` with two
/// reductions, which fuse into one kernel, and each wide `concat` with a tree of narrow ones.
bool expand_composites(Graph& graph, const HasKernel& has_kernel);

}  // namespace brz
