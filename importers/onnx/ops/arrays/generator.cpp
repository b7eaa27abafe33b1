// Ops that make a tensor from a few numbers.
#include <numbers>

#include "formulas/formulas.h"
#include "formulas/positions.h"
#include "importers/common/ranges.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Tensor constant_value(const OnnxNode& node) {
  if (node.has("value")) return node.tensor("value");
  if (node.has("sparse_value")) return node.tensor("sparse_value");
  if (node.has("value_int")) return Tensor::from_ints(DType::i64, {}, {node.integer("value_int")});
  if (node.has("value_float")) {
    return Tensor::from_doubles(DType::f32, {}, {node.real("value_float")});
  }
  if (node.has("value_ints")) return node.listed_tensor("value_ints", DType::i64);
  if (node.has("value_floats")) return node.listed_tensor("value_floats", DType::f32);
  if (node.has("value_string"))
    return node.listed_tensor("value_string", DType::string).reshaped({});
  if (node.has("value_strings")) return node.listed_tensor("value_strings", DType::string);
  fail_invalid("its value is missing");
}

Value constant_of_shape(const OnnxNode& node) {
  const Value fill = node.has("value") ? reshape(constant(node.graph(), node.tensor("value")), {})
                                       : scalar(node.graph(), DType::f32, 0);
  return broadcast_to(fill, node.shape_input(0));
}

Value eye_like(const OnnxNode& node) {
  const Value x = node.input_of_rank(0, 2);
  return cast(equal(diagonal_offset(x), node.integer("k", 0)), node.dtype("dtype", x.dtype()));
}

Value triangle(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 2);
  const Operand k = node.has_input(1) ? Operand(node.scalar_input(1)) : 0;
  return select(node.flag("upper", true) ? diagonal_offset(x) >= k : diagonal_offset(x) <= k, x, 0);
}

Value one_hot(const OnnxNode& node) {
  const Value given = cast(node.input(0), DType::i64);
  const Size depth = node.integer_input(1).size();
  const Value off_on = reshape(node.input(2), {2});
  const int64_t axis = node.axis(-1, given.rank() + 1);
  const Value indices = select(given < 0, given + size_value(node.graph(), depth), given);
  return select(is_class(indices, depth, axis), take(off_on, 0, 1), take(off_on, 0, 0));
}

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
Value cosine_window(const OnnxNode& node, double a0, double a1, double a2) {
  const Size length = node.integer_input(0).size();
  const DType dtype = node.dtype("output_datatype", DType::f32);
  const Value turn =
      size_as(node.graph(), node.flag("periodic", true) ? length : length - 1, DType::f64);
  const Value angle = iota(node.graph(), {DType::f64, {length}}, 0) * (2 * std::numbers::pi) / turn;
  return cast(a0 - a1 * apply(Op::cos, angle) + a2 * apply(Op::cos, angle * 2), dtype);
}

Value hamming_window(const OnnxNode& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F), 0);
}

}  // namespace

Rules generator_rules() {
  return {
      {"BlackmanWindow", [](const OnnxNode& node) { return cosine_window(node, 0.42, 0.5, 0.08); }},
      {"Constant",
       [](const OnnxNode& node) { return constant(node.graph(), constant_value(node)); }},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](const OnnxNode& node) { return cosine_window(node, 0.5, 0.5, 0); }},
      {"OneHot", one_hot},
      {"Range", range_of},
      {"Trilu", triangle},
  };
}

}  // namespace brz::onnx
