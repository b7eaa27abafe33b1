// The two transposes of a convolution, which are its gradients. Channels are last.
#pragma once

#include "formulas/images/windows.h"

namespace brz {

/// Spreads `x[n, places..., c]` by `weights[c, o / groups, window...]`, and gives
/// `[n, space..., o]` from `sliding.low` on. `sliding.high` is not read. The result has
/// `dtype`, which is that of the operands or a wider one.
Value transposed_conv(Value x, Value weights, const Sliding& sliding, int64_t groups,
                      const Shape& space, DType dtype);

/// The gradient `[window..., c / groups, o]` of the weights that turned `x[n, space..., c]` into a
/// result with `gradient[n, places..., o]`.
Value conv_weights_gradient(Value x, Value gradient, const Windows& windows, int64_t groups);

/// The same as a sum for each run of `part` pixels of `gradient`, on a first axis of length
/// `parts`.
Value partial_weights_gradients(Value x, Value gradient, const Windows& windows, int64_t groups,
                                const Size& parts, const Size& part);

/// Of a node that one of those two has made.
Windows windows_of_gradient(const Node& node);

}  // namespace brz
