// Matrix products and determinants.
#include "importers/einsum.h"
#include "importers/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value swap_last_axes(Value x) { return x.rank() < 2 ? x : move_axis(x, -1, -2); }

Value scaled(Value x, float factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::f64) * factor, x.dtype());
}

Value gemm(const OnnxNode& node) {
  const Value a = node.input_of_min_rank(0, 1);
  const Value b = node.input_of_rank(1, 2);
  const Value left = node.flag("transA") ? swap_last_axes(a) : a;
  const Value right = node.flag("transB") ? swap_last_axes(b) : b;
  const Value product = scaled(dot(left, right), node.real("alpha", 1));
  const float beta = node.real("beta", 1);
  if (!node.has_input(2) || beta == 0) return product;
  return product + broadcast_to(scaled(node.input(2), beta), product.shape());
}

Value grouped_matmul(const OnnxNode& node) {
  const Value rows = node.input_of_rank(0, 2);
  const Value weights = node.input_of_rank(1, 3);
  const Value groups = node.input_of_rank(2, 2);
  const Value chosen =
      gather(node.flag("transB") ? swap_last_axes(weights) : weights, {groups}, 0, false);
  const Value product = squeeze(matmul(unsqueeze(rows, {1, 2}), chosen), {2});
  return node.has_input(3) ? product + gather(node.input(3), {groups}, 0, false) : product;
}

}  // namespace

Rules product_rules() {
  return {
      {"Det", [](const OnnxNode& node) { return det(node.input_of_min_rank(0, 2)); }},
      {"Einsum", [](const OnnxNode& node) { return einsum(node.text("equation"), node.inputs()); }},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](const OnnxNode& node) { return matmul(node.input(0), node.input(1)); }},
  };
}

}  // namespace brz::onnx
