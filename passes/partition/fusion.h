#pragma once

#include "passes/remark.h"

namespace brz {

/// Cuts each cluster into `fusion` nodes, one per kernel.
///
/// A fusion is a loop nest over the shape of its first result. A producer joins the earliest fusion
/// that uses it if that fusion reads each of its elements at most once, so no work is repeated; it
/// becomes a further result if others need it too. A fusion holds at most one product, or any
/// number of reductions over the same rows. `rows` lists the axes of the first result that these
/// rows lie on, and is empty if that result has one element per row. With `appends`, the
/// first result is a concat that `find_appends` found. Later passes add `block` (see
/// compiler/cpu/chains.h), and `embeds` and `placed` (compiler/cpu/concat_in_place.h). Those
/// with `overwrites` are made earlier (update_in_place.h).
///
/// Outside the fusions remain control flow, checks, `sizes`, and reshapes, which need no work.
bool fuse(Graph& graph, const Remark& why_not = {});

}  // namespace brz
