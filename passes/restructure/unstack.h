#pragma once

#include "ir/graph.h"

namespace brz {

/// Where only single positions are taken from a short axis of an element-wise result, computes each
/// position apart. The sides of the overlap of boxes are such a value:
///
///     sides = high - low : [n, m, 2]             width = high[..., 0] - low[..., 0]
///     sides[..., 0] * sides[..., 1]    becomes   height = high[..., 1] - low[..., 1]
///
/// A kernel may read a value that it computes at one index only, so `sides` had to be stored.
bool unstack_short_axes(Graph& graph);

}  // namespace brz
