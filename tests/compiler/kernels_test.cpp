// What holds for all kernels on a CPU.
#include "interpreter/interpreter.h"
#include "ir/analysis/memory_plan.h"
#include "tests/ops/agreement.h"
#include "tests/ops/layers.h"
#include "tests/support/compiled.h"
#include "tests/support/random_graph.h"

namespace brz::testing {
namespace {

const Size kN = Size::symbol("n");
const Size kM = Size::symbol("m");

TEST_CASE("random graphs read nothing outside their inputs") {
  for (uint64_t seed = 1000; seed < 1050; ++seed) {
    INFO("seed " << seed);
    const RandomGraph sample = random_graph(seed, {.steps = 3});
    const auto executor = compile_fully(*sample.graph);
    for (uint64_t draw = 0; draw < 5; ++draw) {
      const std::vector<Tensor> inputs = sample.draw_inputs(draw);
      for (const Guard side : {Guard::before, Guard::after}) {
        std::vector<Tensor> fenced = inputs;
        for (Tensor& input : fenced) input = guarded(input, side);
        CHECK_SAME(executor->run(fenced), executor->run(inputs));
      }
    }
  }
}

TEST_CASE("the folder agrees with the interpreter on random graphs") {
  const auto [first, end] = seed_range(300);
  int64_t folded_outputs = 0;
  for (uint64_t seed = first; seed < end; ++seed) {
    INFO("seed " << seed);
    const RandomGraph sample = random_graph(seed, {.steps = 1 + static_cast<int>(seed % 8)});
    const std::vector<Tensor> inputs = sample.draw_inputs(seed % 5);
    const auto executor = compile_fully(*with_constant_inputs(*sample.graph, inputs));
    for (const Value result : executor->graph().body.results)
      folded_outputs += result.op() == Op::constant ? 1 : 0;
    CHECK_SAME(executor->run({}), interpret(*sample.graph, inputs), sample.tolerances);
  }
  CHECK(folded_outputs > 0);
}

TEST_CASE("results have the same bits on any number of threads") {
  Graph graph;
  const Value x = graph.add_input("x", {DType::f32, {kN, kM}});
  const Value product = dot(layer_norm(x, 1), transpose(softmax(x, 0), {1, 0}));
  const Value image = reshape(x, {1, kN, kM});
  graph.add_output("product", product);
  graph.add_output("total", reduce(product, Op::add, {0, 1}));
  graph.add_output("columns", reduce(x, Op::add, {0}));
  graph.add_output("sums", scan(x, Op::add, 0));
  graph.add_output("conv", conv(image, reshape(slice_axis(x, 0, 0, 60), {3, kM, 20}), {}));
  Random random(1);
  const std::vector<Tensor> inputs = {random_tensor(random, DType::f32, {203, 517})};
  const std::vector<Tensor> alone = compile_fully(graph, "host", 1)->run(inputs);
  for (const int threads : {2, 3}) {
    const auto executor = compile_fully(graph, "host", threads);
    for (int run = 0; run < 3; ++run) CHECK_SAME(executor->run(inputs), alone);
  }
}

std::unique_ptr<Graph> layers(int count) {
  return function_of({DType::f32, {kN, 16}}, [&](Value x) {
    for (int i = 0; i < count; ++i) x = scan(abs(x), Op::max, 0);
    return x;
  });
}

TEST_CASE("equal kernels are compiled once") {
  const Executable executable = compile_copy(*layers(10));
  CHECK(executable.calls.size() == 10);
  CHECK(executable.kernels.size() == 1);
}

TEST_CASE("a convolution with few outputs runs its lanes along the depth") {
  const DType dtype = GENERATE(DType::f32, DType::f16, DType::bf16);
  for (const auto& [channels, outputs, padding] :
       {std::tuple(16, 3, 1), {12, 1, 0}, {8, 4, 2}, {400, 2, 1}}) {
    Graph graph;
    const Value x = graph.add_input("x", {dtype, {2, Size::symbol("n"), 7, channels}});
    const Value weights = graph.add_input("w", {dtype, {3, 2, channels, outputs}});
    graph.add_output("y",
                     maximum(conv(x, weights, {.strides = {1, 2}, .low = {padding, padding}}), 0));
    for (const std::string& target : runnable_targets())
      check_agreement(graph, {{{"n", 3}}, {{"n", 9}}}, target);
    if (find_target("host").vector_bytes >= 32)
      CHECK(count_ops(compile_fully(graph)->graph(), Op::interleaved_product) == 1);
  }
}

TEST_CASE("a chain of kernels takes turns in two buffers") {
  const Executable executable = compile_copy(*layers(10));
  const MemoryPlan plan = plan_memory(executable.graph->body.nodes.back()->regions.front(), {});
  CHECK(plan.places.size() == 10);
  REQUIRE(plan.arenas.size() == 1);
  CHECK(plan.arenas.begin()->second.slots.size() == 2);
}

TEST_CASE("kernels compile for CPUs that this machine may not have") {
  for (const char* target : {"aarch64", "x86-64-v4"}) {
    for (uint64_t seed = 0; seed < 15; ++seed) {
      INFO("seed " << seed << " for " << target);
      const Executable executable =
          compile_copy(*random_graph(seed).graph, {.host = find_target(target)});
      std::vector<HostImage> images = executable.kernels;
      for (const auto& [cluster, entry] : executable.entries) images.push_back(entry.image);
      for (const HostImage& image : images) {
        CHECK_THAT(image.failure, Catch::Matchers::Equals(""));
        CHECK_FALSE(image.bytes.empty());
      }
    }
  }
}

}  // namespace
}  // namespace brz::testing
