#pragma once

#include "ir/graph.h"

namespace brz {

/// Moves work on constants out of `if` and `while`, so that it is done once at load, and the
/// packing of other weights out of `while`. Puts the scatters whose results only the next trip
/// reads last. Copies the views and generators that a region uses into it, so that they fuse with
/// their users.
bool move_across_regions(Graph& graph);

}  // namespace brz
