// Quantized ops. Casts from floats saturate.
#include "importers/onnx/ops/math/quantization.h"

#include <cmath>

#include "formulas/formulas.h"
#include "formulas/numbers/blocks.h"
#include "formulas/numbers/conversions.h"
#include "importers/onnx/ops/networks/window.h"
#include "importers/onnx/rules.h"
#include "ir/narrow.h"

namespace brz::onnx {
namespace {

bool is_single(Value parameter) { return element_count(parameter.shape()) == 1; }

Value single_parameter(const OnnxNode& node, int64_t index) {
  const Value given = node.input(index);
  if (is_static(given.shape()) && !is_single(given))
    fail_invalid("{} is {}, but must be one number", node.input_role(index), given.type());
  return node.scalar_input(index);
}

/// `scale` stands for that input, which the node divides by.
Value checked_divisor(const OnnxNode& node, int64_t index, Value scale) {
  const Value given = node.input(index);
  if (given.op() != Op::constant || !is_float(given.dtype()) || !is_single(given)) return scale;
  const double number = given.node->tensor().double_at(0);
  if (number == 0 || !std::isfinite(number))
    fail_invalid("{} is {}, which is no scale", node.input_role(index), number);
  return scale;
}

/// Of QuantizeLinear and DequantizeLinear.
void check_parameter_counts(const OnnxNode& node) {
  if (!node.has_input(2)) return;
  const Size difference =
      element_count(node.input(1).shape()) - element_count(node.input(2).shape());
  if (difference.is_constant() && difference != 0)
    fail_invalid("its scale is {}, but its zero point is {}", node.input(1).type(),
                 node.input(2).type());
}

/// A scale or zero point for the whole of `x`, for each position of an axis, or for each block on
/// that axis, ready to broadcast against `x`.
Value spread(const OnnxNode& node, Value parameter, Value x) {
  parameter = decode_narrow(parameter);
  // A vector lacks the default axis, so a parameter whose size is open can only be a single one.
  const bool has_no_axis = !node.has("axis") && x.rank() < 2 && !is_static(parameter.shape());
  if (is_single(parameter) || has_no_axis) return reshape(parameter, {});
  const int64_t axis = node.axis(1, x.rank());
  const int64_t block = node.integer("block_size", 0);
  if (block <= 0) return broadcast_to(along_axis(parameter, axis, x.rank()), x.shape());
  if (parameter.rank() != x.rank() || provably_lt(parameter.dim(axis) * block, x.dim(axis)))
    fail_invalid("{} is no parameter for blocks of {} in {}", parameter.type(), block, x.type());
  return with_shape(over_blocks(parameter, axis, block, x.dim(axis)), x.shape());
}

Value round_and_shift(Value scaled, Value zero_point) {
  if (!is_narrow_float(zero_point.dtype())) scaled = apply(Op::round, scaled);
  return convert(scaled + convert(zero_point, scaled.dtype()), zero_point.dtype());
}

Value quantize(const OnnxNode& node) {
  const Value x = node.input(0);
  check_parameter_counts(node);
  const Value scale = checked_divisor(node, 1, spread(node, node.input(1), x));
  const DType precision =
      node.dtype("precision", is_float(scale.dtype()) ? scale.dtype() : DType::f64);
  const DType dtype =
      node.has_input(2) ? node.input(2).dtype() : node.dtype("output_dtype", DType::u8);
  Value y = widen(cast(x, precision) / cast(scale, precision));
  if (!is_narrow_float(dtype)) y = apply(Op::round, y);
  if (node.has_input(2)) y = y + cast(spread(node, node.input(2), x), y.dtype());
  if (is_narrow(dtype) && !is_narrow_float(dtype)) {
    y = clamp(y, range_of(dtype).lowest, range_of(dtype).highest);
  }
  return convert(y, dtype, {.saturate = node.flag("saturate", true)});
}

Value dequantize(const OnnxNode& node) {
  const Value x = decode_narrow(node.input(0));
  check_parameter_counts(node);
  if (node.has_input(2)) check_zero_point_type(node, 0, 2);
  const Value scale = spread(node, node.input(1), x);
  const DType exact = is_float(x.dtype()) ? DType::f32 : DType::i32;
  Value centered = cast(x, exact);
  if (node.has_input(2)) centered = centered - cast(spread(node, node.input(2), x), exact);
  const Value y = cast(centered, DType::f32) * cast(scale, DType::f32);
  return cast(y, node.dtype("output_dtype", scale.dtype()));
}

/// The bytes, their scale and their zero point.
Values quantized_over_range(Value x) {
  const Value low = minimum(reduce(x, Op::min, all_axes(x.rank())), 0);
  const Value high = maximum(reduce(x, Op::max, all_axes(x.rank())), 0);
  const Value scale = select(equal(high, low), 1, (high - low) / 255);
  const Value zero_point = cast(apply(Op::round, -low / scale), DType::u8);
  return {round_and_shift(x / scale, zero_point), scale, zero_point};
}

Values quantize_dynamically(const OnnxNode& node) { return quantized_over_range(node.input(0)); }

Value requantize(const OnnxNode& node, Value sums, Value left_scale, Value right_scale) {
  const Value factor = widen(left_scale) * widen(right_scale) /
                       widen(checked_divisor(node, 6, single_parameter(node, 6)));
  return round_and_shift(cast(sums, DType::f32) * factor, node.scalar_input(7));
}

Value integer_matmul(const OnnxNode& node) {
  return matmul(centered(node, 0, 2, -2), centered(node, 1, 3, -1));
}

Value quantized_matmul(const OnnxNode& node) {
  const Value a = centered(node, 0, 2, -2);
  const Value b = centered(node, 3, 5, -1);
  const DType common = is_float(a.dtype()) ? a.dtype() : b.dtype();
  const Value sums = matmul(cast(a, common), cast(b, common));
  return requantize(node, sums, aligned_with(sums, -2, node.input(1)),
                    aligned_with(sums, -1, node.input(4)));
}

Value convolve_centered(const OnnxNode& node, int64_t weights_index, int64_t zero_point_index) {
  node.input_of_rank(weights_index, node.input_of_min_rank(0, 3).rank());
  const Value x = centered(node, 0, 2, 1);
  return convolve_to_channels_last(node, x, centered(node, weights_index, zero_point_index, 0),
                                   x.dtype());
}

Value integer_convolution(const OnnxNode& node) {
  return move_axis(convolve_centered(node, 1, 3), -1, 1);
}

Value quantized_convolution(const OnnxNode& node) {
  Value sums = convolve_centered(node, 3, 5);
  if (node.has_input(8)) sums = sums + with_shape(node.input(8), {sums.dim(-1)});
  return move_axis(
      requantize(node, sums, node.scalar_input(1), aligned_with(sums, -1, node.input(4))), -1, 1);
}

}  // namespace

void check_zero_point_type(const OnnxNode& node, int64_t index, int64_t zero_point_index) {
  const DType dtype = node.input(zero_point_index).dtype();
  if (dtype == node.input(index).dtype()) return;
  fail_invalid("{} is a zero point of {} for {}", node.input_role(zero_point_index), dtype,
               node.input(index).type());
}

Value aligned_with(Value x, int64_t axis, Value parameter) {
  if (is_single(parameter)) return reshape(parameter, {});
  return parameter.rank() == 1 ? along_axis(parameter, axis, x.rank()) : parameter;
}

Value centered(const OnnxNode& node, int64_t index, int64_t zero_point_index, int64_t axis) {
  const DType exact = is_narrow_float(node.input(index).dtype()) ? DType::f32 : DType::i32;
  const Value x = convert(node.input(index), exact);
  if (!node.has_input(zero_point_index)) return x;
  check_zero_point_type(node, index, zero_point_index);
  return x - broadcast_to(convert(aligned_with(x, axis, node.input(zero_point_index)), exact),
                          x.shape());
}

Steps dynamically_centered(Value x) {
  const Values quantized = quantized_over_range(x);
  return {cast(quantized[0], DType::i32) - cast(quantized[2], DType::i32), quantized[1]};
}

Value dequantized_input(const OnnxNode& node, int64_t index) {
  const Value scale = single_parameter(node, index + 1);
  if (node.has_input(index + 2)) single_parameter(node, index + 2);
  return cast(centered(node, index, index + 2, 0), DType::f32) * widen(scale);
}

Value quantized_result(const OnnxNode& node, Value y, int64_t index, DType dtype) {
  const Value scaled = y / widen(checked_divisor(node, index, single_parameter(node, index)));
  return round_and_shift(scaled, node.has_input(index + 1) ? single_parameter(node, index + 1)
                                                           : scalar(node.graph(), dtype, 0));
}

Rules quantization_rules() {
  return {
      {"ConvInteger", integer_convolution},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger", integer_matmul},
      {"QLinearConv", quantized_convolution},
      {"QLinearMatMul", quantized_matmul},
      {"QuantizeLinear", quantize},
  };
}

}  // namespace brz::onnx
