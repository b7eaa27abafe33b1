// A small model whose answers are exact, for any number of rows.
#pragma once

#include "tests/api/support.h"

namespace braze {

inline constexpr int64_t kWidth = 32;

/// It has a product, a reduction, a loop and weights to pack.
inline Graph layer() {
  Graph graph;
  const Expr x = graph.input("x", DType::f32, {"rows", kWidth});
  const Expr w = graph.constant(floats(Floats(kWidth * kWidth, 1), {kWidth, kWidth}));
  const Exprs doubled = while_loop(
      {graph.full(DType::i64, {}, 0), relu(matmul(x, transpose(w, {1, 0})))},
      [](const Exprs& state) { return state[0] < 2; },
      [](const Exprs& state) { return Exprs{state[0] + 1, state[1] * 2}; });
  graph.output("y", doubled[1]);
  graph.output("total", reduce_sum(doubled[1], {1}));
  return graph;
}

/// Whether a run with that many rows, each element `value`, gives the right answer.
inline bool runs_right(const Session& session, int64_t rows, float value, bool into_buffers) {
  const Tensor x = floats(Floats(rows * kWidth, value), {rows, kWidth});
  std::vector<Tensor> outputs;
  if (into_buffers) {
    outputs = {Tensor::allocate(DType::f32, {rows, kWidth}), Tensor::allocate(DType::f32, {rows})};
    session.run_into(std::vector<Input>{{"x", x}}, outputs);
  } else {
    outputs = session.run({{"x", x}});
  }
  return values_of(outputs[0]) == Floats(rows * kWidth, 4 * kWidth * value) &&
         values_of(outputs[1]) == Floats(rows, 4 * kWidth * kWidth * value);
}

}  // namespace braze
