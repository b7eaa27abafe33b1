#include "compiler/cpu/products/winograd.h"

#include <cmath>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

/// Sums of hundreds of terms, of which a wrong one is off by about 1.
constexpr Tolerance kTransformed = {2e-2, 1e-4};

std::unique_ptr<Graph> conv_graph(const Shape& input, const Ints& weights, const Sliding& sliding) {
  auto graph = std::make_unique<Graph>();
  Random random(3);
  const Value sums =
      conv(graph->add_input("x", {DType::f32, input}),
           constant(*graph, random_tensor(random, DType::f32, weights, -2, 2)), sliding);
  graph->add_output("y", maximum(sums + graph->add_input("residual", sums.type()), -30));
  return graph;
}

void check_winograd(const Shape& input, const Ints& weights, const Sliding& sliding,
                    const std::vector<SymbolValues>& sizes = {{}}) {
  const auto graph = conv_graph(input, weights, sliding);
  for (const std::string& target : runnable_targets()) {
    INFO(join(input) << " by " << join(weights) << " for " << target);
    const auto executor = compile_fully(*graph, target);
    CHECK(count_ops(executor->graph(), Op::winograd) == 1);
    for (const SymbolValues& each : sizes)
      check_run(*executor, *graph, small_inputs(*graph, each), kTransformed);
  }
}

TEST_CASE("Winograd's convolution agrees with the direct one") {
  const Sliding same = {.low = {1, 1}, .high = {1, 1}};
  check_winograd({1, 24, 28, 32}, {3, 3, 32, 32}, same);
  check_winograd({3, 15, 11, 37}, {3, 3, 37, 45}, {.low = {0, 4}, .high = {2, 0}});
  check_winograd({4, 4, 4, 96}, {3, 3, 96, 64}, {.low = {2, 2}, .high = {2, 2}});
  check_winograd({1, 23, 24, 48}, {3, 3, 48, 32}, {{}, {2, 3}, {2, 3}, {2, 3}});
  check_winograd({1, 16, 16, 32}, {5, 5, 32, 32}, {.low = {2, 2}, .high = {2, 2}});
  check_winograd({1, 20, 9, 96}, {3, 1, 96, 64}, {.low = {1, 0}, .high = {1, 0}});
  check_winograd({2, 90, 96}, {3, 96, 64}, {.low = {2}});
  check_winograd({1, 6, 8, 8, 48}, {3, 3, 3, 48, 32}, {.low = {1, 1, 1}, .high = {1, 1, 1}});
}

TEST_CASE("Winograd's convolution takes any size") {
  const Size n = Size::symbol("n");
  const Size h = Size::symbol("h");
  const Size w = Size::symbol("w");
  check_winograd({n, h, w, 32}, {3, 3, 32, 32}, {.low = {1, 1}, .high = {1, 1}},
                 {{{"", 1}}, {{"", 0}}, {{"", 3}, {"h", 0}}, {{"n", 2}, {"h", 13}, {"w", 30}}});
}

TEST_CASE("a wide dilation is direct on a small image, and Winograd's on a large one") {
  // The strides in front make the guess for these sizes small, as in a segmenter.
  const Size h = ceil_div(Size::symbol("h"), 4);
  const Size w = ceil_div(Size::symbol("w"), 4);
  Graph graph;
  Random random(3);
  const Value x =
      graph.add_input("x", {DType::f32, {1, Size::symbol("h"), Size::symbol("w"), 192}});
  graph.add_output("y",
                   conv(stored(slice(x, {0, 0, 0, 0}, {1, h, w, 192}, {1, 4, 4, 1})),
                        constant(graph, random_tensor(random, DType::f32, {3, 3, 192, 128}, -2, 2)),
                        {{}, {8, 8}, {8, 8}, {8, 8}}));
  const auto executor = compile_fully(graph);
  REQUIRE(count_ops(executor->graph(), Op::winograd) == 1);
  const auto is_direct_at = [&](int64_t side) {
    check_run(*executor, graph, small_inputs(graph, {{"", side}}), kTransformed);
    Size advantage;
    for_each_node(executor->graph().body, [&](const Node& node) {
      if (node.op == Op::winograd) advantage = advantage_of_direct_way(node).value();
    });
    return substitute(advantage, [&](const std::string&) { return Size(side); }).constant() >= 0;
  };
  CHECK(is_direct_at(40));
  CHECK_FALSE(is_direct_at(126));
}

TEST_CASE("a pixel reaches no output outside its window") {
  const auto [input, weights, sliding] = GENERATE(table<Shape, Ints, Sliding>({
      {{2, 22, 19, 32}, {3, 3, 32, 32}, {.low = {1, 1}, .high = {1, 1}}},
      {{1, 23, 24, 48}, {3, 3, 48, 32}, {{}, {2, 3}, {2, 3}, {2, 3}}},
      {{2, 90, 96}, {3, 96, 64}, {.low = {2}}},
  }));
  const auto graph = conv_graph(input, weights, sliding);
  for (const std::string& target : runnable_targets()) {
    const auto executor = compile_fully(*graph, target);
    REQUIRE(count_ops(executor->graph(), Op::winograd) == 1);
    Random random(5);
    for (const float planted : {NAN, INFINITY, -1e9F, 1e30F}) {
      INFO(planted << " for " << target);
      const std::vector<Tensor> inputs = small_inputs(*graph, {});
      for (int i = 0; i < 3; ++i)
        inputs[0].elements<float>()[random.integer(0, inputs[0].count() - 1)] = planted;
      check_run(*executor, *graph, inputs, kTransformed);
    }
  }
}

TEST_CASE("a window of zeros gives exactly zero") {
  const auto graph = conv_graph({1, 24, 24, 32}, {3, 3, 32, 32}, {});
  const auto executor = compile_fully(*graph);
  REQUIRE(count_ops(executor->graph(), Op::winograd) == 1);
  const std::vector<Tensor> inputs = small_inputs(*graph, {});
  for (int64_t row = 5; row < 8; ++row)
    std::fill_n(inputs[0].elements<float>() + (((row * 24) + 6) * 32), 3 * 32, 0.0F);
  std::fill_n(inputs[1].elements<float>(), inputs[1].count(), 0.0F);
  const Tensor result = executor->run(inputs).front();
  for (int64_t channel = 0; channel < 32; ++channel)
    CHECK(result.double_at((((5 * 22) + 6) * 32) + channel) == 0);
}

TEST_CASE("hand-made filters stay direct, and so exact") {
  Random random(3);
  const Ints dims = {3, 3, 32, 32};
  for (const Tensor& weights : {small_numbers(random, DType::f32, dims),
                                Tensor::from_doubles(DType::f32, dims, {1.0 / 9})}) {
    Graph graph;
    graph.add_output("y", conv(graph.add_input("x", {DType::f32, {1, 24, 24, 32}}),
                               constant(graph, weights), {}));
    CHECK(count_ops(compile_fully(graph)->graph(), Op::winograd) == 0);
  }
}

TEST_CASE("the interpreter takes over if that kernel fails") {
  const auto graph = conv_graph({1, 16, 16, 32}, {3, 3, 32, 40}, {.low = {1, 1}, .high = {1, 1}});
  Executable executable = compile_copy(*graph, {.fault = {InjectedFault::Stage::compile}});
  REQUIRE(count_ops(*executable.graph, Op::winograd) == 1);
  const Executor executor(std::move(executable), {});
  CHECK_FALSE(executor.report().back().compiled);
  check_run(executor, *graph, small_inputs(*graph, {}), kTransformed);
}

TEST_CASE("a convolution that would not gain stays direct") {
  const auto is_direct = [](const std::unique_ptr<Graph>& graph) {
    return count_ops(compile_fully(*graph)->graph(), Op::winograd) == 0;
  };
  CHECK(is_direct(conv_graph({1, 24, 24, 32}, {3, 3, 32, 32}, {{2, 2}})));
  CHECK(is_direct(conv_graph({1, 3, 3, 64}, {3, 3, 64, 64}, {})));
  CHECK(is_direct(conv_graph({1, 24, 24, 8}, {3, 3, 8, 32}, {})));

  const auto one_tap = conv_graph({Size::symbol("n"), 5, 24}, {1, 24, 33}, {});
  for (const std::string& target : runnable_targets())
    CHECK(count_ops(compile_fully(*one_tap, target)->graph(), Op::winograd) == 0);
}

}  // namespace
}  // namespace brz::testing
