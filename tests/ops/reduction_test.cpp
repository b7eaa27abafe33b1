// Reductions, windows and views.
#include "tests/ops/agreement.h"
#include "tests/ops/layers.h"

namespace brz::testing {
namespace {

const Size kN = Size::symbol("n");
const Size kM = Size::symbol("m");

TEST_CASE("softmax and layer norm are one kernel each") {
  for (const auto layer : {softmax, layer_norm}) {
    for (const Shape& shape : {Shape{kN, 384}, Shape{kN, 37, 19}, Shape{5, 7}}) {
      const auto graph = function_of({DType::f32, shape}, [&](Value x) { return layer(x, 1); });
      INFO(join(shape));
      CHECK(count_ops(compile_for(*graph)->graph(), Op::fusion) == 1);
      check_agreement(*graph, uniform_sizes({9}));
    }
  }
  const auto graph = function_of({DType::f32, {kN, kM}}, [](Value x) { return softmax(x, 1); });
  CHECK(count_ops(compile_for(*graph)->graph(), Op::fusion) == 1);
  check_agreement(*graph, {{{"", 35}}, {{"n", 3}, {"m", 0}}, {{"n", 2}, {"m", 150'001}}});
}

TEST_CASE("long sums stay accurate") {
  const auto sum_of = [](DType dtype, const Ints& dims, const Ints& axes, double element) {
    const auto graph =
        function_of({dtype, {kN, kM}}, [&](Value x) { return reduce(x, Op::add, axes); });
    return compile_for(*graph)->run({{Tensor::from_doubles(dtype, dims, {element})}})[0];
  };
  const Tolerance close = {0, 1e-4};
  CHECK_SAME(sum_of(DType::f32, {1, 4'000'000}, {1}, 0.1), f32({1}, {4e5}), close);
  CHECK_SAME(sum_of(DType::f32, {1'000'000, 3}, {0}, 0.1), f32({3}, {1e5}), close);
  CHECK_SAME(sum_of(DType::f32, {2000, 2000}, {0, 1}, 0.1), f32({}, {4e5}), close);
  for (const DType dtype : {DType::f16, DType::bf16}) {
    CHECK_SAME(sum_of(dtype, {1, 32768}, {1}, 1), Tensor::from_doubles(dtype, {1}, {32768}));
  }
}

TEST_CASE("a long reduction to a few values takes two steps") {
  for (const DType dtype : {DType::f32, DType::f16, DType::i32, DType::u8, DType::boolean}) {
    Graph graph;
    const Value line = graph.add_input("line", {dtype, {kN}});
    const Value columns = graph.add_input("columns", {dtype, {70'001, 3}});
    for (const Op op : {Op::add, Op::min, Op::max, Op::bit_and, Op::bit_or}) {
      if (!accepts_dtype(op, dtype)) continue;
      graph.add_output("scalar", reduce(line, op, {0}));
      graph.add_output("few", reduce(columns, op, {0}));
    }
    INFO(to_string(dtype));
    CHECK(count_ops(compile_for(graph)->graph(), Op::reduce) == 2 * std::ssize(graph.output_names));
    check_agreement(graph, uniform_sizes({8193}));
  }
  const auto short_rows =
      function_of({DType::f32, {kN, 100}}, [](Value x) { return reduce(x, Op::add, {1}); });
  CHECK(count_ops(compile_for(*short_rows)->graph(), Op::reduce) == 1);
}

TEST_CASE("transposes of ragged sizes") {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {3, kN, kM}});
  graph.add_output("matrices", -transpose(x, {0, 2, 1}));
  graph.add_output("reversed", abs(transpose(x, {2, 1, 0})));
  check_agreement(graph, {{{"", 0}}, {{"", 1}}, {{"n", 37}, {"m", 16}}, {{"n", 5}, {"m", 50}}});
}

TEST_CASE("windows, paddings and steps may be huge") {
  const std::string node = GENERATE(
      as<std::string>(),
      "reduce_window(%x, window = [1, 5000], low = [0, 4999], high = [0, 9], combine = add)",
      "reduce_window(%x, window = [1, 3], dilations = [1, 5000000000], low = [0, 5000000000],"
      "              high = [0, 5000000000], combine = max)",
      "reduce_window(%x, window = [2, 2], strides = [1, 3000000000], low = [1, 3000000000],"
      "              high = [0, 3000000002], combine = min)",
      "slice(%x, steps = [9223372036854775807, 1]) : f32[min(n, 1), m]",
      "slice(%x, starts = [0, m - 1], steps = [1, -9223372036854775807]) : f32[n, min(m, 1)]",
      "pad(%x, %fill, low = [3, 20000], high = [0, 1], interior = [2, 100])");
  INFO(node);

  const auto graph = graph_of("graph(%x: f32[n, m], %fill: f32[]) { %a = " + node + "return %a }");
  const Value a = graph->body.results.front();
  graph->add_output("flat", -reshape(a, {element_count(a.shape())}));
  check_agreement(*graph, uniform_sizes({2, 19}));
}

TEST_CASE("a pool reads a padded tensor in place") {
  const auto graph = graph_of(R"(
    graph(%x: f32[n, m, 9], %fill: f32[]) {
      %p = pad(%x, %fill, low = [1, 2, 1], high = [1, 1, 0])
      %y = reduce_window(%p, window = [2, 3, 1], strides = [1, 2, 1], high = [0, 1, 0], combine = max)
      return %y
    })");
  for (const std::string& target : op_targets()) {
    check_agreement(*graph, uniform_sizes({0, 1, 19}), target);
  }
}

TEST_CASE("strided and reversed reads stay inside their input") {
  for (const DType dtype : {DType::u8, DType::f16, DType::f32, DType::f64}) {
    Graph graph;
    const Value x = graph.add_input("x", {dtype, {kN}});
    for (const int64_t step : {2, 3, 8, 9, -1, -2, -8}) {
      graph.add_output("y",
                       slice_axis(x, 0, step < 0 ? kN - 1 : 0, ceil_div(kN, std::abs(step)), step));
    }
    for (const std::string& target : op_targets()) {
      check_agreement(graph, uniform_sizes({15, 16, 57, 64, 121, 129}), target);
    }
  }
}

}  // namespace
}  // namespace brz::testing
