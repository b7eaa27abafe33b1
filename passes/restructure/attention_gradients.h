// Finds the gradients of attention where a framework has derived them op by op:
//
//   weights   = dropout(softmax(mask(q k' * scale + bias)))      result = weights v
//   of_scores = the way back through all that, from g v'
//   dq = of_scores k        dk = of_scores' q        dv = weights' g
//
// The last three become one `attention_gradient`, which makes the weights again. So the forward
// pass keeps no number for each query and key, and can be fused too.
#pragma once

#include "passes/restructure/expand.h"

namespace brz {

bool fuse_attention_gradients(Graph& graph, const HasKernel& has_kernel);

}  // namespace brz
