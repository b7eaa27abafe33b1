// Matrix products and determinants.
#include "formulas/einsum.h"
#include "formulas/formulas.h"
#include "formulas/reductions.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value swap_last_axes(Value x) { return x.rank() < 2 ? x : move_axis(x, -1, -2); }

Value scaled(Value x, float factor) {
  if (factor == 1) return x;
  if (is_float(x.dtype())) return x * factor;
  return x * size_as(x.graph(), static_cast<int64_t>(factor), x.dtype());
}

Value gemm(const OnnxNode& node) {
  const Value a = node.input_of_min_rank(0, 1);
  const Value b = node.input_of_rank(1, 2);
  const Value left = node.flag("transA") ? swap_last_axes(a) : a;
  const Value right = node.flag("transB") ? swap_last_axes(b) : b;
  const float alpha = node.real("alpha", 1);
  const float beta = node.has_input(2) ? node.real("beta", 1) : 0;
  if (alpha == 1 && beta == 0) return dot(left, right);
  const bool is_exact =
      is_integer(a.dtype()) && is_small_whole_number(alpha) && is_small_whole_number(beta);
  const auto precise = [&](Value x) { return is_exact ? x : as_float(x); };
  Value y = scaled(precise(dot(widen(left), widen(right))), alpha);
  if (beta != 0) y = y + broadcast_to(scaled(precise(node.input(2)), beta), y.shape());
  return cast(y, a.dtype());
}

Value grouped_matmul(const OnnxNode& node) {
  const Value rows = node.input_of_rank(0, 2);
  const Value weights = node.input_of_rank(1, 3);
  const Value groups = node.input_of_rank(2, 2);
  const Value chosen =
      gather(node.flag("transB") ? swap_last_axes(weights) : weights, {groups}, 0, false);
  const auto product = [](Value a, Value b) { return squeeze(matmul(a, b), {2}); };
  const Value left = unsqueeze(rows, {1, 2});
  if (!node.has_input(3)) return product(left, chosen);
  const Value bias = gather(node.input(3), {groups}, 0, false);
  return cast(product(widen(left), widen(chosen)) + widen(bias), rows.dtype());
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
