// Graphs on which a careless compiler takes quadratic or exponential time, or overflows its stack.
#include "ir/builder.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

/// `step` applied that many times to an f32 input.
template <class Step>
std::unique_ptr<Graph> chain(const Shape& shape, int length, const Step& step) {
  auto graph = std::make_unique<Graph>();
  Value x = graph->add_input("x", {DType::f32, shape});
  for (int i = 0; i < length; ++i) x = step(x);
  graph->add_output("y", x);
  return graph;
}

/// A permutation whose index arithmetic does not simplify when it is repeated.
Value shuffled(Value x) { return reshape(transpose(x, {1, 0}), x.shape()); }

TEST_CASE("a chain of 100,000 nodes compiles") {
  check_agreement(*chain({Size::symbol("n")}, 50'000, [](Value x) { return -abs(x); }),
                  uniform_sizes({9}));
}

TEST_CASE("a long chain of views compiles") {
  check_agreement(*chain({5, 7}, 300, shuffled));
  check_agreement(*chain({Size::symbol("n"), 3}, 60, shuffled), uniform_sizes({11}));
  check_agreement(*chain({2, 3, 5, 7, 3}, 20, [](Value x) {
    return reshape(transpose(x, {3, 1, 4, 2, 0}), x.shape());
  }));
}

TEST_CASE("a long chain of slices and transposes compiles") {
  check_agreement(*chain({4, 4}, 10'000,
                         [](Value x) { return slice_axis(transpose(x, {1, 0}), 0, 3, 4, -1); }));
}

TEST_CASE("views between element-wise ops do not make indices grow without end") {
  check_agreement(*chain({5, 7}, 100, [](Value x) { return shuffled(x) + 1; }));
}

TEST_CASE("a product reads its operands through long chains of views") {
  const auto graph = chain({5, 7}, 60, shuffled);
  const Value x = graph->body.results.front();
  Value product = dot(x, reshape(x, {7, 5}));
  for (int i = 0; i < 60; ++i) product = shuffled(reshape(product, {5, 5}) + 1);
  graph->add_output("product", product);
  check_agreement(*graph);
}

TEST_CASE("nested pads with gaps compile") {
  check_agreement(
      *chain({9}, 60, [](Value x) { return slice_axis(pad(x, 1, {1}, {9}, {1}), 0, 0, 9, 3); }));
}

TEST_CASE("diamonds of slices do not repeat work") {
  check_agreement(*chain({70}, 60, [](Value x) {
    const Size rest = x.dim(0) - 1;
    return maximum(slice_axis(x, 0, 0, rest), -slice_axis(x, 0, 1, rest));
  }));
  check_agreement(
      *chain({Size::symbol("n"), 12}, 60,
             [](Value x) { return concat({slice_axis(x, 1, 5, 7), slice_axis(x, 1, 0, 5)}, 1); }),
      uniform_sizes({3}));
}

TEST_CASE("a very wide concat compiles") {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {Size::symbol("n"), 3}});
  const Value y = graph.add_input("y", x.type());
  Values parts;

  for (int i = 0; i < 5'000; ++i) parts.push_back(i % 4 == 0 ? -y : x);
  graph.add_output("columns", concat(parts, 1));
  graph.add_output("rows", concat(parts, 0));
  check_agreement(graph, uniform_sizes({5}));
}

TEST_CASE("a value with thousands of users compiles") {
  Graph graph;
  const Value x = abs(graph.add_input("x", {DType::f32, {2'000, 3}}));
  Value total = slice_axis(x, 0, 0, 1);
  for (int i = 1; i < 2'000; ++i) total = total + slice_axis(x, 0, i, 1);
  graph.add_output("total", total);
  check_agreement(graph);
}

TEST_CASE("thousands of kernels in a row compile") {
  check_agreement(
      *chain({Size::symbol("n"), 4}, 3'000, [](Value x) { return scan(x, Op::max, 0); }),
      uniform_sizes({3}));
}

}  // namespace
}  // namespace brz::testing
