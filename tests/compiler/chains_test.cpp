// Kernels that run together, a block of rows at a time.
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

const Size kN = Size::symbol("n");
const Size kM = Size::symbol("m");

int64_t longest_chain(const Graph& graph) {
  int64_t longest = 0;
  for_each_kernel(graph.body, [&](const Node& kernel) {
    int64_t stages = 0;
    for (const auto& node : kernel.regions.front().nodes) stages += node->op == Op::fusion ? 1 : 0;
    longest = std::max(longest, stages);
  });
  return longest;
}

void check_chain(const Graph& graph, int64_t stages, const std::string& target,
                 const std::vector<SymbolValues>& sizes = {{}}) {
  for (const int threads : {1, 3}) {
    const auto executor = compile_fully(graph, target, threads);
    CHECK(longest_chain(executor->graph()) == stages);
    for (const SymbolValues& each : sizes)
      check_run(*executor, graph, small_inputs(graph, each), {1e-4, 1e-4});
  }
}

Value input(Graph& graph, const Shape& shape) {
  return graph.add_input(fmt::format("x{}", graph.input_names.size()), {DType::f32, shape});
}

Value weights(Graph& graph, const Ints& dims) {
  Random random(graph.body.nodes.size());
  return constant(graph, small_numbers(random, DType::f32, dims));
}

Value softmax(Value x) {
  const Value powers = exp(x - reduce(x, Op::max, {-1}, true));
  return powers / reduce(powers, Op::add, {-1}, true);
}

/// Its heads are of a size that attention's own kernel does not take.
std::unique_ptr<Graph> attention(const Size& queries, const Size& keys,
                                 bool returns_scores = false) {
  auto graph = std::make_unique<Graph>();
  const auto heads = [&](const Size& length) {
    return transpose(input(*graph, {2, length, 3, 9}), {0, 2, 1, 3});
  };
  const Value q = heads(queries);
  const Value k = heads(keys);
  const Value v = heads(keys);
  const Value scores =
      softmax(dot(q, move_axis(k, -1, -2)) * 0.125 + input(*graph, {2, 1, 1, keys}));
  graph->add_output("y", transpose(dot(scores, v), {0, 2, 1, 3}));
  if (returns_scores) graph->add_output("scores", scores);
  return graph;
}

TEST_CASE("products and passes over their rows are one kernel") {
  for (const std::string& target : runnable_targets()) {
    INFO(target);
    check_chain(*attention(53, 37), 3, target);
    check_chain(*attention(kN, kM), 3, target,
                {{{"", 0}}, {{"", 1}}, {{"n", 5}, {"m", 0}}, {{"n", 59}, {"m", 70}}});
  }
}

TEST_CASE("a chain ends at a value that others need") {
  check_chain(*attention(30, 20, true), 2, "host");
}

TEST_CASE("a depthwise convolution is chained with the plain ones around it") {
  const auto block = [](const Size& images, int64_t height, int64_t taps, const Sliding& sliding) {
    auto graph = std::make_unique<Graph>();
    const Value x = input(*graph, {images, height, 5, 1});
    const Value wide = maximum(conv(x, weights(*graph, {1, 1, 1, 17}), {}), 0);
    const Value mixed = conv(wide, weights(*graph, {taps, 3, 1, 17}), sliding, 17);
    graph->add_output("y", conv(minimum(mixed, 6), weights(*graph, {1, 1, 17, 3}), {}));
    return graph;
  };
  check_chain(*block(2, 41, 3, {.low = {1, 1}, .high = {1, 1}}), 3, kCramped);
  check_chain(*block(kN, 50, 5, {{2, 1}, {}, {2, 1}, {2, 1}}), 3, kCramped, uniform_sizes({3}));
  check_chain(*block(1, 40, 2, {{3, 1}, {2, 1}, {7, 0}, {9, 2}}), 3, kCramped);
  check_chain(*block(1, 60, 1, {{2, 1}, {}, {0, 1}, {0, 1}}), 3, kCramped);
}

TEST_CASE("such a chain takes images of any size, and may start with the depthwise one") {
  const std::vector<SymbolValues> sizes = {
      {{"", 1}}, {{"n", 0}, {"m", 4}}, {{"n", 37}, {"m", 5}}, {{"n", 4}, {"m", 130}}};
  for (const bool expands : {true, false}) {
    Graph graph;
    Value x = input(graph, {4, kN, kM, expands ? 2 : 96});
    if (expands) x = maximum(conv(x, weights(graph, {1, 1, 2, 96}), {}), 0);
    const Value mixed = conv(x, weights(graph, {3, 3, 1, 96}), {{2, 1}, {}, {1, 1}, {1, 1}}, 96);
    graph.add_output("y", conv(minimum(mixed, 6), weights(graph, {1, 1, 96, 5}), {}));
    check_chain(graph, expands ? 3 : 2, "host", sizes);
  }
}

TEST_CASE("layers with many rows and small weights are chained") {
  Graph graph;
  const Value hidden = maximum(dot(input(graph, {kN, 101, 4}), weights(graph, {4, 9})), 0);
  const Value mixed = dot(hidden, weights(graph, {9, 7}));
  graph.add_output("y", mixed - reduce(mixed, Op::max, {-1}, true));
  check_chain(graph, 3, kCramped, uniform_sizes({2}));
  check_chain(graph, 0, "host", uniform_sizes({2}));
}

TEST_CASE("a bad index in a stage is reported") {
  Graph graph;
  const Value scores = dot(input(graph, {2, 30, 4}), input(graph, {2, 4, 5}));
  const Value picks = graph.add_input("picks", {DType::i64, {2, 30, 5}});
  graph.add_output("y", softmax(scores + gather(input(graph, {3}), {picks}, 0, false)));
  const auto executor = compile_fully(graph);
  CHECK(longest_chain(executor->graph()) == 2);
  const std::vector<Tensor> inputs = {f32({2, 30, 4}, {1}), f32({2, 4, 5}, {1}),
                                      i64({2, 30, 5}, {3}), f32({3}, {0})};
  CHECK_THROWS_WITH(executor->run(inputs), mentions("out of range"));
}

}  // namespace
}  // namespace brz::testing
