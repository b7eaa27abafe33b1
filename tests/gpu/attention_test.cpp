// Attention as one kernel, against the interpreter on the graph as it is spelled.
#include <cmath>

#include "ir/builder.h"
#include "tests/gpu/on_gpu.h"
#include "tests/ops/agreement.h"
#include "tests/support/attention_graphs.h"

namespace brz::testing {
namespace {

Tolerance tolerance_for(DType dtype, bool allow_tf32 = false) {
  if (dtype == DType::bf16) return {2e-2, 2e-2};
  return dtype == DType::f16 || allow_tf32 ? Tolerance{3e-3, 3e-3} : kRounding;
}

TEST_CASE("attention is one kernel for prompts and for decoding") {
  const auto [spelling, options] = GENERATE(table<Spelling, OnGpu::Options>({
      {{}, {}},
      {{.head = 12, .value_head = 40, .softmax = Softmax::divided, .scales_early = true}, {}},
      {{.head = 128, .value_head = 128}, {"75"}},
      {{.head = 24, .value_head = 64}, {.allow_tf32 = true}},
      {{.dtype = DType::f16, .head = 64, .value_head = 64}, {}},
      {{.dtype = DType::f16, .head = 20}, {"75"}},
      {{.dtype = DType::f16, .head = 256, .value_head = 136, .is_widened = true}, {"86"}},
      {{.dtype = DType::bf16, .softmax = Softmax::drops_nans}, {}},
  }));
  INFO(to_string(spelling.dtype) << " with heads of " << spelling.head);
  const auto graph = attention(spelling);
  OnGpu gpu(*graph, {options.capability, 16, options.allow_tf32});
  CHECK(count_ops(gpu.lowered(), Op::fusion) == 1);
  for (const auto& [batch, queries, keys] :
       {std::tuple(1, 1, 300), {1, 19, 19}, {2, 3, 0}, {0, 3, 3}, {8, 37, 70}}) {
    gpu.check(attention_inputs(*graph, batch, queries, keys),
              tolerance_for(spelling.dtype, options.allow_tf32));
  }
  CHECK_THAT(gpu.unused_variants(), Catch::Matchers::Equals(""));
}

TEST_CASE("attention's undefined rows are what the graph makes of them") {
  const Softmax softmax = GENERATE(Softmax::plain, Softmax::drops_nans, Softmax::zero_if_masked);
  const auto graph = attention({.softmax = softmax});
  OnGpu gpu(*graph, {});
  CHECK(count_ops(gpu.lowered(), Op::fusion) == 1);
  // One batch item each: all masked, only late keys seen, an infinity, a NaN, huge scores, plain.
  constexpr int64_t kKeys = 260;
  std::vector<double> bias(6 * kKeys, 0);
  std::fill_n(bias.begin(), kKeys + 129, -kInfinity);
  bias[(2 * kKeys) + 5] = kInfinity;
  bias[(3 * kKeys) + 70] = NAN;
  std::fill_n(bias.begin() + (4 * kKeys), kKeys, -3e38);
  std::vector<Tensor> inputs = attention_inputs(*graph, 6, 3, kKeys);
  inputs.back() = Tensor::from_doubles(DType::f32, inputs.back().dims(), bias);
  gpu.check(inputs, kRounding);
}

TEST_CASE("attention keeps tiny weights and huge values") {
  const auto [dtype, value] =
      GENERATE(table<DType, double>({{DType::f16, 6e4}, {DType::f32, 1e38}}));
  const auto graph = attention({.dtype = dtype, .is_widened = true});
  OnGpu gpu(*graph, {});
  constexpr int64_t kKeys = 64;
  std::vector<Tensor> inputs = attention_inputs(*graph, 1, 2, kKeys);
  std::vector<double> values(kKeys * 16, value);
  std::fill_n(values.begin(), 16, 0);
  inputs[2] = Tensor::from_doubles(dtype, inputs[2].dims(), values);
  std::vector<double> bias(kKeys, dtype == DType::f16 ? -18 : 0);
  bias.front() = 0;
  inputs[3] = Tensor::from_doubles(DType::f32, inputs[3].dims(), bias);
  gpu.check(inputs, {0, 2e-3});
}

TEST_CASE("attention rounds its weights no more and no less than the graph does") {
  for (const bool rounds : {false, true}) {
    Graph graph;
    const auto input = [&](const char* name, const Shape& shape) {
      return cast(graph.add_input(name, {DType::bf16, shape}), DType::f32);
    };
    const Value q = input("q", {5, 16});
    Value weights = weights_of(dot(q, input("k", {16, 24})), Softmax::plain);
    if (rounds) weights = cast(cast(weights, DType::bf16), DType::f32);
    graph.add_output("y", dot(weights, input("v", {24, 16})));
    OnGpu(graph, {}).check(small_inputs(graph), kRounding);
  }
}

TEST_CASE("attention whose weights are needed elsewhere stays as it is") {
  const auto graph = attention({.shows_weights = true});
  OnGpu gpu(*graph, {});
  CHECK(count_ops(gpu.lowered(), Op::fused_attention) == 0);
  gpu.check(attention_inputs(*graph, 2, 5, 9), kRounding);
}

TEST_CASE("attention allocates nothing of length squared", "[sim]") {
  const auto graph = attention({.dtype = DType::f16});
  OnGpu gpu(*graph, {.processors = 16});
  constexpr int64_t kLength = 1024;
  gpu.run(attention_inputs(*graph, 1, kLength, kLength));
  CHECK(gpu.gpus().counters().live_bytes < kLength * kLength / 2);
}

}  // namespace
}  // namespace brz::testing
