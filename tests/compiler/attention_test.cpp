// Attention as one kernel, against the interpreter on the graph as it is spelled.
#include <algorithm>
#include <cmath>

#include "ir/builder.h"
#include "tests/ops/agreement.h"
#include "tests/support/attention_graphs.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

/// `tensor` with `count` elements from `first` on set to `number`.
Tensor with_numbers(const Tensor& tensor, int64_t first, int64_t count, double number) {
  Tensor changed = tensor.clone();
  std::fill_n(changed.elements<float>() + first, count, static_cast<float>(number));
  return changed;
}

TEST_CASE("attention is one kernel for prompts and for decoding") {
  const Spelling spelling = GENERATE(
      Spelling{},
      Spelling{.head = 12, .value_head = 76, .softmax = Softmax::divided, .scales_early = true});
  const auto graph = attention(spelling);
  for (const std::string& target : runnable_targets()) {
    INFO(target);
    const auto executor = compile_fully(*graph, target, 3);
    CHECK(count_ops(executor->graph(), Op::fused_attention) == 1);
    for (const auto& [batch, queries, keys] :
         {std::tuple(1, 1, 300), {1, 19, 19}, {2, 3, 0}, {2, 30, 0}, {0, 3, 3}, {2, 163, 530}})
      check_run(*executor, *graph, attention_inputs(*graph, batch, queries, keys));
  }
}

TEST_CASE("attention reads 16-bit keys and values as they are") {
  const auto graph =
      attention({.dtype = GENERATE(DType::f16, DType::bf16), .is_widened = GENERATE(false, true)});
  const auto executor = compile_fully(*graph);
  CHECK(count_ops(executor->graph(), Op::fused_attention) == 1);
  for (const int64_t queries : {1, 30})
    check_run(*executor, *graph, attention_inputs(*graph, 2, queries, 300), {3e-2, 3e-2});
}

TEST_CASE("attention's undefined rows are what the graph makes of them") {
  const auto graph = attention(
      {.softmax = GENERATE(Softmax::plain, Softmax::drops_nans, Softmax::zero_if_masked)});
  const auto executor = compile_fully(*graph);
  constexpr int64_t kKeys = 600;
  for (const int64_t queries : {2, 20}) {
    // One batch item each: all masked, only late keys seen, an infinity, a NaN, huge scores, plain.
    std::vector<Tensor> inputs = attention_inputs(*graph, 6, queries, kKeys);
    Tensor& bias = inputs.back();
    bias = with_numbers(bias, 0, kKeys + 290, -kInfinity);
    bias = with_numbers(bias, (2 * kKeys) + 5, 1, kInfinity);
    bias = with_numbers(bias, (3 * kKeys) + 270, 1, NAN);
    bias = with_numbers(bias, 4 * kKeys, kKeys, -3e38);
    check_run(*executor, *graph, inputs);
  }
}

TEST_CASE("attention skips only keys that have no weight") {
  const auto graph = attention({});
  const auto executor = compile_fully(*graph);
  constexpr int64_t kKeys = 600;
  constexpr int64_t kHead = 16;
  std::vector<Tensor> masked = attention_inputs(*graph, 1, 20, kKeys);
  masked.back() = with_numbers(masked.back(), 100, kKeys - 100, -10000);
  check_run(*executor, *graph, masked);
  // A huge key outweighs such a mask, and what is not finite gets through any weight of 0.
  for (const auto& [operand, key, number] :
       {std::tuple(1, 280, 1e6), {1, 280, NAN}, {2, 280, kInfinity}, {2, 599, NAN}}) {
    std::vector<Tensor> inputs = masked;
    inputs[operand] = with_numbers(inputs[operand], key * kHead, 1, number);
    check_run(*executor, *graph, inputs, {1e-3, 1e-3});
  }
}

TEST_CASE("attention's sums of huge values do not overflow") {
  const auto graph = attention({});
  std::vector<Tensor> inputs = attention_inputs(*graph, 1, 20, 64);
  inputs[2] = with_numbers(inputs[2], 0, inputs[2].count(), 1e38);
  check_run(*compile_fully(*graph), *graph, inputs);
}

TEST_CASE("attention gives the same bits on any number of threads") {
  const auto graph = attention({});
  const std::vector<Tensor> inputs = attention_inputs(*graph, 1, 170, 300);
  const Tensor one = compile_fully(*graph, "host", 1)->run(inputs).front();
  const Tensor many = compile_fully(*graph, "host", 7)->run(inputs).front();
  CHECK(
      std::ranges::equal(std::span(one.data(), one.bytes()), std::span(many.data(), many.bytes())));
}

}  // namespace
}  // namespace brz::testing
