// Matrix products, determinants and inverses.
#include <cctype>
#include <string>

#include "formulas/einsum.h"
#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value transposed_if(bool wanted, Value x) { return wanted ? move_axis(x, -1, -2) : x; }

Value matrix_product(const TfNode& node) {
  return dot(transposed_if(node.flag("transpose_a"), node.input_of_rank(0, 2)),
             transposed_if(node.flag("transpose_b"), node.input_of_rank(1, 2)));
}

Value batch_product(const TfNode& node) {
  const DType dtype = node.dtype("Tout", node.input(0).dtype());
  return matmul(transposed_if(node.flag("adj_x"), cast(node.input_of_min_rank(0, 2), dtype)),
                transposed_if(node.flag("adj_y"), cast(node.input_of_min_rank(1, 2), dtype)));
}

/// A letter that the output repeats makes a diagonal, as in the gradient of a trace.
Value einsum_with_diagonals(std::string_view equation, const Values& operands) {
  const size_t arrow = equation.find("->");
  const std::string_view output = arrow == std::string_view::npos ? "" : equation.substr(arrow + 2);
  const auto axis_at = [&](size_t place) {
    return static_cast<int64_t>(place) - (place < output.find('.') ? 0 : std::ssize(output));
  };
  for (size_t place = 0; place < output.size(); ++place) {
    const size_t first = output.find(output[place]);
    if (first == place || std::isalpha(static_cast<unsigned char>(output[place])) == 0) continue;
    const std::string without = std::string(equation).erase(arrow + 2 + place, 1);
    const Value diagonal = unsqueeze(einsum_with_diagonals(without, operands), {axis_at(place)});
    const Value across = count_to(diagonal.graph(), diagonal.dim(axis_at(first)));
    return select(equal(index_along(diagonal, axis_at(first)),
                        along_axis(across, axis_at(place), diagonal.rank())),
                  diagonal, 0);
  }
  return einsum(equation, operands);
}

Value contract(const TfNode& node) {
  return einsum_with_diagonals(node.text("equation"), node.inputs());
}

/// Gauss and Jordan's elimination, with the largest pivot of each column.
Value solve(const TfNode& node, Value right) {
  const Size size = right.dim(-2);
  const Shape square_shape = joined(outer_shape(right), {size});
  const Value left = transposed_if(node.flag("adjoint"), with_shape(node.input(0), square_shape));
  const Value system = widen(concat({left, right}, -1));
  const Value row = index_along(system, -2);
  const auto line = [&](Value x, int64_t axis, Value number) {
    return unsqueeze(pick(x, x.rank() + axis, number), {axis});
  };
  const auto clear_column = [&](Value k, const Values& states) -> Values {
    const Value rows = states[0];
    const Value best = arg_reduce(select(row >= k, abs(line(rows, -1, k)), -1), Op::max, -2);
    const Value is_best = equal(row, unsqueeze(best, {-1}));
    const Value pivot_row = reduce(select(is_best, rows, 0), Op::add, {-2}, true);
    const Value pivot = line(pivot_row, -1, k);
    check_all(not_equal(pivot, 0), "the matrix is not invertible");
    const Value scaled = pivot_row / pivot;
    const Value swapped = select(is_best, line(rows, -2, k), rows);
    return {select(equal(row, k), scaled, swapped - line(swapped, -1, k) * scaled)};
  };
  const Value solved = counted_loop(node.graph(), size, {system}, false, clear_column)[0];
  return cast(slice_axis(solved, -1, size, right.dim(-1)), right.dtype());
}

Value invert(const TfNode& node) {
  const Value x = node.input_of_min_rank(0, 2);
  const Value identity = cast(equal(index_along(x, -1), index_along(x, -2)), x.dtype());
  return solve(node, broadcast_to(identity, x.shape()));
}

}  // namespace

Rules product_rules() {
  return {
      {"BatchMatMul", batch_product},
      {"BatchMatMulV2", batch_product},
      {"BatchMatMulV3", batch_product},
      {"Einsum", contract},
      {"MatMul", matrix_product},
      {"MatrixDeterminant", [](const TfNode& node) { return det(node.input_of_min_rank(0, 2)); }},
      {"MatrixInverse", invert},
      {"MatrixSolve", [](const TfNode& node) { return solve(node, node.input_of_min_rank(1, 2)); }},
  };
}

}  // namespace brz::tf
