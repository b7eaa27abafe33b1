#pragma once

#include "ir/graph.h"

namespace brz {

/// Applies local rewrites that keep every bit of every result, until none is left to apply. The
/// one exception is a cube, which becomes two products.
bool simplify(Graph& graph);

}  // namespace brz
