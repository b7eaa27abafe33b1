#pragma once

#include "ir/graph.h"

namespace brz {

/// Wraps the nodes that can be compiled in `cluster` nodes, each on one device, as few as there can
/// be without a cycle through an opaque node or a transfer:
///
///     a -> nonzero -> b     a and b stay apart, even if b also uses a
///
/// An `if` or `while` that has an opaque node in it or touches a GPU stays outside, and its regions
/// get clusters of their own. Work on constants alone forms clusters marked `once`. Each result of
/// a cluster, and of a region in it, gets a buffer of its own, through a `copy` where it has none.
bool form_clusters(Graph& graph);

}  // namespace brz
