// The quantized ops of com.microsoft. Most are a standard op between a DequantizeLinear and a
// QuantizeLinear.
#include "formulas/formulas.h"
#include "importers/onnx/ops/math/quantization.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Function = Value (*)(const OnnxNode& node, Value x);

template <Function function>
Value of_one(const OnnxNode& node) {
  return quantized_result(node, function(node, dequantized_input(node, 0)), 3,
                          node.input(0).dtype());
}

template <Op op>
Value of_two(const OnnxNode& node) {
  const Value left = dequantized_input(node, 0);
  return quantized_result(node, apply(op, left, dequantized_input(node, 3)), 6,
                          node.input(0).dtype());
}

Value sigmoid(const OnnxNode& /*node*/, Value x) { return logistic(x); }
Value leaky_unit(const OnnxNode& node, Value x) { return node.apply_as("LeakyRelu", {x})[0]; }

Value in_planes(const OnnxNode& node, std::string_view op, Values inputs, bool is_channels_last) {
  if (is_channels_last) inputs.front() = move_axis(inputs.front(), -1, 1);
  const Value y = node.apply_as(op, inputs)[0];
  return is_channels_last ? move_axis(y, 1, -1) : y;
}

Value average_pool(const OnnxNode& node, Value x) {
  return in_planes(node, "AveragePool", {x}, node.flag("channels_last"));
}
Value global_pool(const OnnxNode& node, Value x) {
  return in_planes(node, "GlobalAveragePool", {x}, node.flag("channels_last"));
}
Value max_pool(const OnnxNode& node) { return in_planes(node, "MaxPool", {node.input(0)}, true); }

Value convolution(const OnnxNode& node) {
  Values inputs;
  for (int64_t i = 0; i < node.input_count(); ++i)
    inputs.push_back(node.has_input(i) ? node.input(i) : Value());
  node.input_of_min_rank(0, 3);
  return in_planes(node, "QLinearConv", inputs, node.flag("channels_last"));
}

Value mean_along(const OnnxNode& node, Value x) {
  return mean(x, normalize_axes(node.integers("axes", all_axes(x.rank())), x.rank()),
              node.flag("keepdims", true));
}

/// Its attribute `opset` says which Softmax it stands for.
Value softmax_along(const OnnxNode& node, Value x) {
  const int64_t axis = node.axis(-1, x.rank());
  if (node.integer("opset") >= 13) return softmax(x, axis);
  const Size length = element_count(sub_shape(x.shape(), axis, x.rank()));
  return reshape(softmax(reshape(x, joined(sub_shape(x.shape(), 0, axis), {length})), axis),
                 x.shape());
}

Value concatenate(const OnnxNode& node) {
  if (node.input_count() < 5 || node.input_count() % 3 != 2)
    fail_invalid("each of its tensors needs a scale and a zero point");
  const DType dtype = node.input(2).dtype();
  Values parts;
  for (int64_t index = 2; index < node.input_count(); index += 3)
    parts.push_back(quantized_result(node, dequantized_input(node, index), 0, dtype));
  return concat(parts, node.integer("axis"));
}

Value choose(const OnnxNode& node) {
  const Value if_true = dequantized_input(node, 1);
  return quantized_result(node, select(node.input(0), if_true, dequantized_input(node, 4)), 7,
                          node.input(1).dtype());
}

Value gemm(const OnnxNode& node) {
  const auto operand = [&](int64_t index, const char* flag, int64_t axis) {
    node.input_of_rank(index, 2);
    const Value x = centered(node, index, index + 2, node.flag(flag) ? 1 - axis : axis);
    return node.flag(flag) ? transpose(x, {1, 0}) : x;
  };
  const Value left = operand(0, "transA", 0);
  Value sums = dot(left, operand(3, "transB", 1));
  if (node.has_input(6)) sums = sums + broadcast_to(node.input(6), sums.shape());
  const Value scale =
      node.scalar_input(1) * aligned_with(sums, 1, node.input(4)) * node.real("alpha", 1);
  const Value y = cast(sums, DType::f32) * scale;
  return node.has_input(7) ? quantized_result(node, y, 7, node.input(0).dtype()) : y;
}

/// The sums as floats, with the bias that is that input.
Value scaled_sums(const OnnxNode& node, Value sums, Value left_scale, Value right_scale,
                  int64_t bias) {
  const Value scale =
      widen(aligned_with(sums, -2, left_scale)) * widen(aligned_with(sums, -1, right_scale));
  Value y = cast(sums, DType::f32) * scale;
  if (node.has_input(bias)) y = y + widen(with_shape(node.input(bias), {y.dim(-1)}));
  return cast(y, right_scale.dtype());
}

Value matmul_to_floats(const OnnxNode& node) {
  const Value left = centered(node, 0, 4, -2);
  return scaled_sums(node, matmul(left, centered(node, 1, 5, -1)), node.input(2), node.input(3), 6);
}

Value dynamic_matmul(const OnnxNode& node) {
  const auto [left, scale] = dynamically_centered(node.input(0));
  return scaled_sums(node, matmul(left, centered(node, 1, 3, -1)), scale, node.input(2), 4);
}

Value as_standard_op(const OnnxNode& node, std::string_view op) {
  return node.apply_as(
      op, {node.input(0), node.input(1), node.has_input(2) ? node.input(2) : Value()})[0];
}

}  // namespace

Rules microsoft_quantization_rules() {
  return {
      {"com.microsoft.DequantizeLinear",
       [](const OnnxNode& node) { return as_standard_op(node, "DequantizeLinear"); }},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
      {"com.microsoft.MatMulIntegerToFloat", matmul_to_floats},
      {"com.microsoft.NhwcMaxPool", max_pool},
      {"com.microsoft.QGemm", gemm},
      {"com.microsoft.QLinearAdd", of_two<Op::add>},
      {"com.microsoft.QLinearAveragePool", of_one<average_pool>},
      {"com.microsoft.QLinearConcat", concatenate},
      {"com.microsoft.QLinearConv", convolution},
      {"com.microsoft.QLinearGlobalAveragePool", of_one<global_pool>},
      {"com.microsoft.QLinearLeakyRelu", of_one<leaky_unit>},
      {"com.microsoft.QLinearMul", of_two<Op::mul>},
      {"com.microsoft.QLinearReduceMean", of_one<mean_along>},
      {"com.microsoft.QLinearSigmoid", of_one<sigmoid>},
      {"com.microsoft.QLinearSoftmax", of_one<softmax_along>},
      {"com.microsoft.QLinearWhere", choose},
      {"com.microsoft.QuantizeLinear",
       [](const OnnxNode& node) { return as_standard_op(node, "QuantizeLinear"); }},
  };
}

}  // namespace brz::onnx
