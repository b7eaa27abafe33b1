// What the quantized ops of all domains share.
#pragma once

#include "importers/onnx/node.h"

namespace brz::onnx {

// In these, `index` is that of an input, which its scale and perhaps its zero point follow.
/// The real numbers of an input that has one scale, in f32.
Value dequantized_input(const OnnxNode& node, int64_t index);
/// `y` by the one scale at `index`. Without a zero point, the result has `dtype`.
Value quantized_result(const OnnxNode& node, Value y, int64_t index, DType dtype);

void check_zero_point_type(const OnnxNode& node, int64_t index, int64_t zero_point_index);
/// A vector of parameters belongs to `axis` of `x`, and any other shape broadcasts as it is.
Value aligned_with(Value x, int64_t axis, Value parameter);
/// An input as i32, or f32 if it holds floats, less its zero point.
Value centered(const OnnxNode& node, int64_t index, int64_t zero_point_index, int64_t axis);

struct Steps {
  Value steps;  // i32: bytes less their zero point
  Value scale;
};
/// `x` rounded to 8 bits over its own range, as by DynamicQuantizeLinear.
Steps dynamically_centered(Value x);

}  // namespace brz::onnx
