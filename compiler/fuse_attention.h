// Finds attention, however a model spells it, so that it runs as one kernel.
//
//   scores  = f(dot(queries, keys))     f works element by element: scales, caps, masks
//   weights = softmax(scores)           along the keys
//   result  = dot(weights, values)
//
// All of that becomes one composite, with whatever else has an element for each query and key, such
// as a mask that is computed from positions. So nothing of that size is stored.
#pragma once

#include "ir/graph.h"

namespace brz {

bool fuse_attention(Graph& graph);

}  // namespace brz
