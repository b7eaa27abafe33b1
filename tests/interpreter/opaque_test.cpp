#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

/// Every result of one node, on which the walker and evaluate_node must agree.
std::vector<Tensor> evaluate_all(const std::vector<Tensor>& inputs,
                                 const std::function<Values(const Values&)>& build) {
  Graph graph;
  Values values;
  for (const Tensor& input : inputs) {
    values.push_back(graph.add_input(fmt::format("x{}", values.size()), input.type()));
  }
  const Values outputs = build(values);
  for (const Value y : outputs) graph.add_output(fmt::format("y{}", y.result), y);
  std::vector<Tensor> results = run_graph(graph, inputs);
  Bindings sizes;
  RunContext context;
  CHECK_SAME(evaluate_node(*outputs.front().node, inputs, sizes, context), results);
  return results;
}

std::vector<Tensor> top(const Tensor& x, int64_t axis, int64_t count, bool smallest) {
  return evaluate_all({x}, [&](const Values& v) { return top_k(v[0], axis, count, smallest); });
}

std::vector<Tensor> distinct(const Tensor& x, bool sorted) {
  return evaluate_all({x}, [&](const Values& v) { return unique(v[0], sorted); });
}

TEST_CASE("top_k agrees with a stable sort, for every type of number") {
  const bool smallest = GENERATE(false, true);
  const int64_t count = GENERATE(0, 1, 7, 200);
  Random random(1);
  for (const DType dtype : kArithmeticDTypes) {
    if (dtype == DType::boolean) continue;
    CAPTURE(dtype, count, smallest);
    const Tensor x = random_tensor(random, dtype, {2, 200, 2}, -20, 20);
    const Tensor positions = tabulate(DType::i64, {2, count, 2}, [&](const Ints& index) {
      std::vector<std::pair<double, double>> row;
      for (int64_t i = 0; i < 200; ++i) {
        row.emplace_back(at(x, {index[0], i, index[2]}) * (smallest ? 1 : -1), i);
      }
      std::ranges::sort(row);
      return row[index[1]].second;
    });
    const Tensor values = tabulate(dtype, positions.dims(), [&](const Ints& index) {
      return at(x, {index[0], static_cast<int64_t>(at(positions, index)), index[2]});
    });
    CHECK_SAME(top(x, 1, count, smallest), {values, positions});
  }
}

TEST_CASE("top_k ranks NaN highest, both zeros alike, and wide integers exactly") {
  const Tensor x = f32({6}, {-0.0, -kNaN, kInf, 0, kNaN, -kInf});
  CHECK_SAME(top(x, 0, 5, false),
             {f32({5}, {kNaN, kNaN, kInf, -0.0, 0}), i64({5}, {1, 4, 2, 0, 3})});
  CHECK_SAME(top(x, 0, 5, true)[1], i64({5}, {5, 0, 3, 2, 1}));
  CHECK_SAME(top(i64({3}, {INT64_MAX - 1, INT64_MIN, INT64_MAX}), 0, 3, false)[1],
             i64({3}, {2, 0, 1}));
  CHECK_SAME(top(f32({0, 3}, {}), 1, 2, false), {f32({0, 2}, {}), i64({0, 2}, {})});
}

TEST_CASE("top_k refuses a count that the axis does not have") {
  CHECK_THROWS_WITH(
      run_text("(%x: f32[n]) { %y, %at = top_k(%x, axis = 0, count = [3]) return %y }",
               {f32({2}, {1})}),
      mentions("fewer elements"));
}

TEST_CASE("unique groups slices, for every type") {
  for (const DType dtype : kArithmeticDTypes) {
    CAPTURE(dtype);
    const Tensor x = Tensor::from_ints(dtype, {4, 2}, {1, 0, 0, 1, 1, 0, 0, 0});
    CHECK_SAME(distinct(x, true),
               {Tensor::from_ints(dtype, {3, 2}, {0, 0, 0, 1, 1, 0}), i64({3}, {3, 1, 0}),
                i64({4}, {2, 1, 2, 0}), i64({3}, {1, 1, 2})});
    CHECK_SAME(distinct(x, false),
               {Tensor::from_ints(dtype, {3, 2}, {1, 0, 0, 1, 0, 0}), i64({3}, {0, 1, 3}),
                i64({4}, {0, 1, 0, 2}), i64({3}, {2, 1, 1})});
  }
}

TEST_CASE("unique merges NaNs, zeros and empty slices") {
  CHECK_SAME(distinct(f32({5}, {kNaN, -0.0, -kNaN, 0, -1}), true),
             {f32({3}, {-1, -0.0, kNaN}), i64({3}, {4, 1, 0}), i64({5}, {2, 1, 2, 1, 0}),
              i64({3}, {1, 2, 2})});
  CHECK_SAME(distinct(f32({2, 0}, {}), true),
             {f32({1, 0}, {}), i64({1}, {0}), i64({2}, {0, 0}), i64({1}, {2})});
  CHECK_SAME(distinct(f32({0, 2}, {}), true),
             {f32({0, 2}, {}), i64({0}, {}), i64({0}, {}), i64({0}, {})});
}

TEST_CASE("non_max_suppression keeps the best of overlapping boxes") {
  const DType dtype = GENERATE(DType::f16, DType::bf16, DType::f32, DType::f64);
  const auto keep = [&](const Tensor& boxes, const Tensor& scores, int64_t most, double overlap,
                        double score) {
    return evaluate_all({boxes, scores, i64({}, {most}), Tensor::from_doubles(dtype, {}, {overlap}),
                         Tensor::from_doubles(dtype, {}, {score})},
                        [](const Values& v) {
                          return Values{non_max_suppression(v[0], v[1], v[2], v[3], v[4])};
                        })[0];
  };
  // The second box, whose corners are swapped, is half of the first.
  const Tensor boxes = Tensor::from_ints(dtype, {1, 3, 4}, {0, 0, 2, 2, 2, 1, 0, 0, 5, 5, 6, 6});
  const Tensor scores = Tensor::from_doubles(dtype, {1, 2, 3}, {2, 2, 3, 1, 4, kNaN});
  CHECK_SAME(keep(boxes, scores, 9, 0.25, 0), i64({3, 3}, {0, 0, 2, 0, 0, 0, 0, 1, 1}));
  CHECK_SAME(keep(boxes, scores, 9, 0.5, 1), i64({4, 3}, {0, 0, 2, 0, 0, 0, 0, 0, 1, 0, 1, 1}));
  CHECK_SAME(keep(boxes, scores, 1, 0.5, 0), i64({2, 3}, {0, 0, 2, 0, 1, 1}));
  CHECK_SAME(keep(boxes, scores, -1, 0.5, 0), i64({0, 3}, {}));
  CHECK_SAME(keep(Tensor::allocate(dtype, {1, 0, 4}), Tensor::allocate(dtype, {1, 2, 0}), 9, 0, 0),
             i64({0, 3}, {}));
}

TEST_CASE("dft agrees with its defining sum") {
  const int64_t length = GENERATE(0, 1, 2, 3, 16, 31, 37, 60, 74, 125);
  const bool inverse = GENERATE(false, true);
  Random random(2);
  for (const auto& [dtype, error] : {std::pair(DType::f64, 1e-11), std::pair(DType::f32, 1e-6),
                                     std::pair(DType::f16, 1e-3), std::pair(DType::bf16, 1e-2)}) {
    CAPTURE(length, inverse, dtype);
    const Tensor x = random_tensor(random, dtype, {2, length, 2});
    const Tensor expected = tabulate(dtype, x.dims(), [&](const Ints& index) {
      const auto n = static_cast<double>(length);
      std::complex<double> sum;
      for (int64_t i = 0; i < length; ++i) {
        const double angle = 2 * std::numbers::pi * static_cast<double>(i * index[1] % length) / n;
        sum += std::complex(at(x, {index[0], i, 0}), at(x, {index[0], i, 1})) *
               (inverse ? std::polar(1 / n, angle) : std::polar(1.0, -angle));
      }
      return index[2] == 0 ? sum.real() : sum.imag();
    });
    CHECK_SAME(evaluate(x, [&](Value v) { return dft(v, inverse); }), expected,
               Tolerance{error, error});
  }
}

TEST_CASE("det pivots, and takes singular and empty matrices") {
  const DType dtype = GENERATE(DType::f16, DType::bf16, DType::f32, DType::f64);
  const auto of = [&](const Ints& dims, const std::vector<double>& values) {
    return Tensor::from_doubles(dtype, dims, values);
  };
  CHECK_SAME(evaluate(of({3, 3}, {0, 2, 1, 4, 0, 2, 2, 1, 0}), det), of({}, {12}));
  CHECK_SAME(evaluate(of({3, 2, 2}, {0, 1, 1, 0, 1, 2, 2, 4, 0, kNaN, 0, 1}), det),
             of({3}, {-1, 0, kNaN}));
  CHECK_SAME(evaluate(of({2, 0, 0}, {}), det), of({2}, {1}));
  CHECK_SAME(evaluate(of({0, 2, 2}, {}), det), of({0}, {}));
}

TEST_CASE("det does not overflow on the way to a result in range") {
  const Tensor diagonal = tabulate(DType::f64, {4, 4}, [](const Ints& index) {
    if (index[0] != index[1]) return 0.0;
    return index[0] < 2 ? 0x1p600 : 0x1p-600;
  });
  CHECK_SAME(evaluate(diagonal, det), Tensor::from_doubles(DType::f64, {}, {1}));
}

}  // namespace
}  // namespace brz::testing
