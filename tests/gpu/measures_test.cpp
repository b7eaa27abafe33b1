// What the test driver counts of kernels: blocks, sectors of global memory, and bank conflicts.
#include <algorithm>

#include "tests/gpu/on_gpu.h"
#include "tests/ops/agreement.h"

namespace brz::testing {
namespace {

std::vector<SimCudaLaunch> launches_of(OnGpu& gpu, const std::vector<Tensor>& inputs) {
  return gpu.gpus().measure([&] { gpu.run(inputs); });
}

int64_t most_blocks(const std::vector<SimCudaLaunch>& launches) {
  return std::ranges::max(launches, {}, &SimCudaLaunch::blocks).blocks;
}

TEST_CASE("large products meet no bank conflict", "[sim]") {
  const auto [operands, product, allow_tf32] = GENERATE(table<std::string, std::string, bool>({
      {"%a: f16[512, 128], %b: f16[128, 512]", "dot(%a, %b)", false},
      {"%a: bf16[512, 128], %b: bf16[128, 512]", "dot(%a, %b)", false},
      {"%a: f32[512, 64], %b: f32[64, 512]", "dot(%a, %b)", true},
      {"%a: f32[512, 32], %b: f32[32, 512]", "dot(%a, %b)", false},
      {"%a: f16[1, 40, 40, 32], %b: f16[3, 3, 32, 128]",
       "conv(%a, %b, low = [1, 1], high = [1, 1])", false},
  }));
  INFO(operands << (allow_tf32 ? " as tf32" : ""));
  const auto graph = graph_of(fmt::format("graph({}) {{ %y = {} return %y }}", operands, product));
  OnGpu gpu(*graph, {.processors = 16, .allow_tf32 = allow_tf32});
  const std::vector<SimCudaLaunch> launches = launches_of(gpu, small_inputs(*graph));
  REQUIRE(launches.size() == 1);
  CHECK(launches.front().blocks <= 32);
  CHECK(launches.front().bank_conflicts == 0);
}

TEST_CASE("products of 50 MFLOP fill 132 processors, whatever their shape", "[sim]") {
  const auto [rows, depth, columns] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{128, 512, 384}, {49, 1024, 512}, {3136, 128, 64}, {8, 3200, 1024}, {32, 25'000, 32}}));
  INFO(rows << " by " << depth << " by " << columns);
  const auto graph = graph_of(
      fmt::format("graph(%a: f16[m, {0}], %b: f16[{0}, {1}]) {{ %y = dot(%a, %b) return %y }}",
                  depth, columns));
  OnGpu gpu(*graph, {"90"});
  CHECK(most_blocks(launches_of(gpu, small_inputs(*graph, {{"m", rows}}))) >= 100);
}

TEST_CASE("a million elements move few bytes, in many blocks", "[sim]") {
  struct Case {
    std::string graph;  // with `N` for a size that is tried both fixed and symbolic
    int64_t size;
    int64_t index_limit = 0;
    double most_overhead = 3;
  };
  const Case given = GENERATE(values<Case>({
      {"(%a: f16[N], %b: f16[N]) { %y = add(%a, %b)", 1'000'001},
      {"(%a: f32[N]) { %y = reduce(%a, axes = [0], combine = add)", 1'000'000},
      {"(%a: f32[N, 32]) { %y = reduce(%a, axes = [0], combine = add)", 32'768},
      {"(%a: f32[4, N]) { %y = reduce(%a, axes = [1], combine = max)", 250'000},
      {"(%a: f32[N, 7]) { %y = reduce(%a, axes = [1], combine = add)", 142'857},
      {"(%a: f32[N, 1000]) { %y = transpose(%a, permutation = [1, 0])", 1000},
      {"(%a: f16[999, N]) { %y = transpose(%a, permutation = [1, 0])", 1001},
      {"(%a: f32[N]) { %y = scan(%a, axis = 0, combine = add)", 1'000'000},
      {"(%a: f32[N, 32]) { %y = scan(%a, axis = 0, combine = add)", 32'768},
      {"(%a: f32[4096, 256], %i: i64[N]) { %y = gather(%a, %i, axis = 0)", 4096, 4096},
      {"(%a: f32[1000], %u: f32[N], %i: i64[N]) { %y = scatter(%a, %u, %i, axis = 0, combine = "
       "add)",
       1'000'000, 1000, 12},
      {"(%a: f32[500, 64], %u: f32[N, 64], %i: i64[N]) {"
       " %y = scatter(%a, %u, %i, axis = 0, combine = add)",
       16'384, 500, 12},
  }));
  // The sort is slow on the test driver, and the same for fixed sizes.
  for (const std::string& size : {std::string("n"), std::to_string(given.size)}) {
    if (size != "n" && given.most_overhead > 3) continue;
    std::string text = given.graph;
    for (size_t at = text.find('N'); at != std::string::npos; at = text.find('N'))
      text.replace(at, 1, size);
    INFO(text);
    const auto graph = graph_of("graph" + text + " return %y }");
    OnGpu gpu(*graph, {"90"});
    std::vector<Tensor> inputs = small_inputs(*graph, {{"n", given.size}});
    Random random(1);
    for (int64_t i = 0; given.index_limit != 0 && i < given.size; ++i)
      inputs.back().elements<int64_t>()[i] = random.integer(0, given.index_limit - 1);

    int64_t least = 0;
    const std::vector<SimCudaLaunch> launches =
        gpu.gpus().measure([&] { least = gpu.run(inputs).front().bytes(); });
    for (const Tensor& input : inputs) least += input.bytes();
    int64_t moved = 0;
    for (const SimCudaLaunch& launch : launches) moved += launch.global_bytes;
    CHECK(static_cast<double>(moved) / static_cast<double>(least) <= given.most_overhead);
    CHECK(most_blocks(launches) >= 64);
  }
}

}  // namespace
}  // namespace brz::testing
