// The attributes that convolutions and pools share, and convolution in ONNX's layout.
#pragma once

#include <string_view>

#include "formulas/images/windows.h"
#include "importers/onnx/node.h"

namespace brz::onnx {

/// An attribute with `count` entries of at least `least`, which is also their default.
Ints window_attribute(const OnnxNode& node, std::string_view name, int64_t count, int64_t least);

/// One of NOTSET, VALID, SAME_UPPER and SAME_LOWER.
std::string_view auto_pad(const OnnxNode& node);

/// From `strides`, `dilations` and `pads`, for this many spatial axes.
Sliding explicit_sliding(const OnnxNode& node, int64_t rank);
/// Likewise, but following `auto_pad`.
Sliding window_sliding(const OnnxNode& node, const Shape& space, const Shape& window);

/// The sizes of `x[n, c, space...]` after the first two.
Shape spatial_shape(Value x);

/// `x[n, c, space...]` by `weights[o, c / groups, window...]` gives `[n, space..., o]`. Both are
/// cast to `dtype` right before the convolution, where a back end can see their own type.
Value convolve_to_channels_last(const OnnxNode& node, Value x, Value weights, DType dtype);

}  // namespace brz::onnx
