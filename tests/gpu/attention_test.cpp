// Attention as one kernel, against the interpreter on the graph as it is spelled.
#include <algorithm>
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

/// The ways in which a long prompt is masked.
enum class Mask : uint8_t { none, causal, window, padding, input, capped, negated };

/// Its last input is added to the scores, and so is a mask for each key, or for each query and key.
std::unique_ptr<Graph> masked_attention(Mask mask, DType dtype, int64_t head = 16) {
  auto graph = std::make_unique<Graph>();
  const Size batch = Size::symbol("b");
  const Size queries = Size::symbol("q");
  const Size keys = Size::symbol("k");
  const Value q = graph->add_input("queries", {dtype, {batch, queries, head}});
  const Value k = graph->add_input("keys", {dtype, {batch, keys, head}});
  const Value v = graph->add_input("values", {dtype, {batch, keys, head}});
  const Value bias =
      graph->add_input("bias", {dtype, {batch, mask == Mask::input ? queries : 1, keys}});
  const Type grid = {DType::i64, {queries, keys}};
  const Value ahead = iota(*graph, grid, 1) - iota(*graph, grid, 0);
  Value scores = dot(q, transpose(k, {0, 2, 1})) * (mask == Mask::negated ? -0.25 : 0.25);
  if (mask == Mask::capped) scores = tanh(scores / 30) * 30;
  if (mask != Mask::none) scores = scores + bias;
  if (mask == Mask::causal || mask == Mask::capped) scores = select(ahead <= 0, scores, -kInfinity);
  if (mask == Mask::window) scores = select((ahead <= 0) & (ahead > -20), scores, -10000);
  graph->add_output("y", dot(weights_of(scores, Softmax::zero_if_masked), v));
  return graph;
}

/// Sets `count` elements from `first` on.
void set_numbers(Tensor& tensor, int64_t first, int64_t count, double number) {
  std::vector<double> numbers(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) numbers[i] = tensor.double_at(i);
  std::fill_n(numbers.begin() + first, count, number);
  tensor = Tensor::from_doubles(tensor.dtype(), tensor.dims(), numbers);
}

TEST_CASE("a long prompt's masked keys are skipped, however the mask is spelled") {
  const auto [mask, dtype, options] = GENERATE(table<Mask, DType, OnGpu::Options>({
      {Mask::causal, DType::f16, {}},
      {Mask::window, DType::f32, {"75"}},
      {Mask::padding, DType::bf16, {}},
      {Mask::input, DType::f32, {.allow_tf32 = true}},
      {Mask::capped, DType::f32, {}},
  }));
  INFO("mask " << static_cast<int>(mask));
  const auto graph = masked_attention(mask, dtype);
  OnGpu gpu(*graph, {options.capability, 16, options.allow_tf32});
  constexpr int64_t kQueries = 515;
  const int64_t keys = mask == Mask::causal ? kQueries : 590;
  std::vector<Tensor> inputs = attention_inputs(*graph, 2, kQueries, keys);
  if (mask == Mask::padding) {
    // The first item is padded at both ends, and has a gap. The second has no key at all.
    set_numbers(inputs[3], 0, 130, -kInfinity);
    set_numbers(inputs[3], 191, 194, -3e38);
    set_numbers(inputs[3], 400, keys - 400, -10000);
    set_numbers(inputs[3], keys, keys, -kInfinity);
  }
  if (mask == Mask::input) {
    // Of each item's later keys, one query sees one.
    std::vector<double> bias(2 * kQueries * keys, -3e38);
    for (int64_t row = 0; row < 2 * kQueries; ++row) std::fill_n(bias.begin() + (row * keys), 9, 0);
    bias[(77 * keys) + 333] = 1;
    bias.back() = 1;
    inputs[3] = Tensor::from_doubles(dtype, inputs[3].dims(), bias);
  }
  gpu.check(inputs, tolerance_for(dtype, options.allow_tf32));
}

TEST_CASE("attention skips only keys that have no weight") {
  const auto [mask, dtype] = GENERATE(table<Mask, DType>(
      {{Mask::padding, DType::f16}, {Mask::padding, DType::f32}, {Mask::negated, DType::f32}}));
  const auto graph = masked_attention(mask, dtype);
  OnGpu gpu(*graph, {.processors = 16});
  constexpr int64_t kLength = 520;
  constexpr int64_t kHead = 16;
  constexpr int64_t kHidden = 278;
  // One batch item each. A huge query or key outweighs the mask, and what is not finite gets
  // through any weight of 0. The elements are in both halves of a word.
  const std::vector<std::tuple<size_t, int64_t, double>> changes = {
      {0, (77 * kHead) + 1, -2000},    {1, kHidden * kHead, -2000},
      {1, (kHidden * kHead) + 5, NAN}, {2, (kHidden * kHead) + 2, -kInfinity},
      {2, (kLength * kHead) - 1, NAN}, {3, kHidden, NAN},
      {3, kHidden, kInfinity}};
  const int64_t items = std::ssize(changes);
  std::vector<Tensor> inputs = attention_inputs(*graph, items, kLength, kLength);
  set_numbers(inputs[1], 0, 64 * kHead, 0);  // so that the huge query leaves these scores low
  for (int64_t item = 0; item < items; ++item) {
    set_numbers(inputs[3], (item * kLength) + 64, kLength - 64, -200);
    const auto& [operand, element, number] = changes[item];
    set_numbers(inputs[operand], (item * inputs[operand].count() / items) + element, 1, number);
  }
  gpu.check(inputs, dtype == DType::f16 ? Tolerance{2e-2, 2e-2} : Tolerance{1e-3, 1e-3});
}

TEST_CASE("skipping changes no bit of attention") {
  const auto graph = masked_attention(Mask::window, GENERATE(DType::f16, DType::f32));
  OnGpu gpu(*graph, {.processors = 16});
  constexpr int64_t kLength = 1030;
  constexpr int64_t kHead = 16;
  std::vector<Tensor> inputs = attention_inputs(*graph, 1, kLength, kLength);
  const Tensor skipping = gpu.run(inputs).front();
  // A NaN in each tile's values has it computed, and spoils only the first column of the result.
  for (int64_t key = 0; key < kLength; key += 16) set_numbers(inputs[2], key * kHead, 1, NAN);
  const Tensor whole = gpu.run(inputs).front();
  int64_t wrong = 0;
  for (int64_t i = 0; i < whole.count(); ++i) {
    const double number = whole.double_at(i);
    if (i % kHead == 0 ? !std::isnan(number) : number != skipping.double_at(i)) ++wrong;
  }
  CHECK(wrong == 0);
}

TEST_CASE("a long prompt's heads may share their keys") {
  const auto graph = attention({.head = 12, .value_head = 40});
  OnGpu(*graph, {.processors = 16}).check(attention_inputs(*graph, 1, 700, 530), kRounding);
}

TEST_CASE("a causal mask spares about half of the work, and an empty one costs little", "[sim]") {
  const DType dtype = GENERATE(DType::f16, DType::f32);
  const auto work = [&](Mask mask, int64_t hidden_keys = 0) {
    constexpr int64_t kLength = 2048;
    const auto graph = masked_attention(mask, dtype, 32);
    OnGpu gpu(*graph, {.processors = 16});
    std::vector<Tensor> inputs = attention_inputs(*graph, 1, kLength, kLength);
    set_numbers(inputs[3], kLength - hidden_keys, hidden_keys, -10000);
    std::pair<double, double> total;
    for (const SimCudaLaunch& launch : gpu.gpus().measure([&] { gpu.run(inputs); })) {
      total.first += static_cast<double>(dtype == DType::f16 ? launch.mma_instructions
                                                             : launch.fma_instructions);
      total.second += static_cast<double>(launch.warp_instructions);
    }
    return total;
  };
  const auto [all_products, all_instructions] = work(Mask::none);
  CHECK(work(Mask::causal).first / all_products < 0.54);
  CHECK(work(Mask::window).first / all_products < 0.13);
  const auto [products, instructions] = work(Mask::padding);
  CHECK(products == all_products);
  CHECK(instructions / all_instructions < 1.35);  // most of which adds the mask
  const auto [half_products, half_instructions] = work(Mask::padding, 1024);
  CHECK(half_products / products < 0.51);
  CHECK(half_instructions / instructions < 0.7);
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
