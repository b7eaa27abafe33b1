// The gradients of attention as a framework derives them, op by op.
#include <cmath>

#include "formulas/formulas.h"
#include "tests/ops/agreement.h"
#include "tests/support/compiled.h"

namespace brz::testing {
namespace {

/// What makes the graph something else than attention's gradients, or not worth fusing.
enum class Flaw : uint8_t {
  none,
  other_keys,
  other_gradient,
  other_scale,
  other_dropout,
  unmasked_gradient,
  swapped_scores,
  mean_of_columns,
  trained_bias,
  few_heads,
};

struct Derivation {
  Size queries = 19;
  Size keys = 37;
  bool has_bias = false;
  bool has_mask = false;
  bool has_dropout = false;
  /// Computes each `a b` as `(b' a')'`, subtracts the bias, and inverts the mask.
  bool is_contrary = false;
  Flaw flaw = Flaw::none;
};

std::unique_ptr<Graph> derived(const Derivation& how) {
  auto graph = std::make_unique<Graph>();
  const int64_t heads = how.flaw == Flaw::few_heads ? 1 : 4;
  const auto rows = [&](const char* name, const Size& length) {
    return move_axis(graph->add_input(name, {DType::f32, {2, length, heads, 12}}), 2, 1);
  };
  const auto by_score = [&](const char* name, const Size& count) {
    return graph->add_input(name, {DType::f32, {2, count, how.queries, how.keys}});
  };
  const auto flipped = [](Value x) { return move_axis(x, 3, 2); };
  const auto times = [&](Value a, Value b) {
    return how.is_contrary ? flipped(matmul(flipped(b), flipped(a))) : matmul(a, b);
  };
  const Value q = rows("q", how.queries);
  const Value k = rows("k", how.keys);
  const Value v = rows("v", how.keys);
  const Value g = rows("g", how.queries);
  const Value mask = how.has_mask ? by_score("mask", 1) > 0 : Value();
  const Value keep = how.has_dropout ? by_score("keep", heads) > 0 : Value();
  const auto masked = [&](Value x, double filler) {
    if (!mask) return x;
    return how.is_contrary ? select(mask, filler, x) : select(mask, x, filler);
  };
  const auto dropped = [&](Value x, Value kept) {
    x = masked(x, 0);
    return kept ? select(kept, x / 0.75, 0) : x;
  };

  Value scores = times(q, flipped(k)) * 0.02;
  if (how.has_bias) {
    const Value bias = by_score("bias", 1);
    scores = how.is_contrary ? scores - select(bias < 0, kInfinity, bias)
                             : scores + select(bias < 0, -kInfinity, bias);
  }
  const Value weights = softmax(masked(scores, -1e9), 3);
  graph->add_output("y", times(dropped(weights, keep), v));

  const Value of_weights =
      dropped(times(g, flipped(v)), how.flaw == Flaw::other_dropout ? ~keep : keep);
  const int64_t axis = how.flaw == Flaw::mean_of_columns ? 2 : 3;
  Value of_scores = (of_weights - reduce(of_weights * weights, Op::add, {axis}, true)) * weights;
  if (how.flaw != Flaw::unmasked_gradient) of_scores = masked(of_scores, 0);
  if (how.flaw == Flaw::trained_bias) graph->add_output("of_bias", of_scores);
  of_scores = of_scores * (how.flaw == Flaw::other_scale ? 0.03 : 0.02);
  if (how.flaw == Flaw::swapped_scores) of_scores = flipped(of_scores);
  graph->add_output(
      "of_v", times(flipped(dropped(weights, keep)), how.flaw == Flaw::other_gradient ? q : g));
  graph->add_output("of_q", times(of_scores, how.flaw == Flaw::other_keys ? v : k));
  graph->add_output("of_k", times(flipped(of_scores), q));
  return graph;
}

void check_derivation(const Derivation& how, const std::vector<SymbolValues>& sizes) {
  const auto graph = derived(how);
  for (const std::string& target : runnable_targets()) {
    INFO(target);
    const auto executor = compile_fully(*graph, target);
    CHECK(count_ops(executor->graph(), Op::attention_gradient) == (how.flaw == Flaw::none ? 1 : 0));
    for (const SymbolValues& each : sizes)
      check_run(*executor, *graph, small_inputs(*graph, each), {1e-3, 1e-5});
  }
}

// With few keys, the mask and the bias hide whole rows, whose weights are then even, or NaN.
TEST_CASE("derived gradients of attention become one kernel") {
  const bool is_contrary = GENERATE(false, true);
  const Derivation how =
      GENERATE(Derivation{}, Derivation{.queries = 60, .keys = 60, .has_dropout = true},
               Derivation{.keys = 2, .has_bias = true}, Derivation{.keys = 2, .has_mask = true},
               Derivation{.queries = 1, .keys = 150, .has_mask = true, .has_dropout = true});
  Derivation arranged = how;
  arranged.is_contrary = is_contrary;
  check_derivation(arranged, {{}});
}

TEST_CASE("so they do for any lengths") {
  check_derivation(
      {Size::symbol("q"), Size::symbol("k"), true, true, true},
      {{{"", 0}}, {{"", 1}}, {{"q", 3}, {"k", 0}}, {{"q", 0}, {"k", 3}}, {{"q", 67}, {"k", 33}}});
}

TEST_CASE("what only looks like those gradients stays as it is") {
  const Flaw flaw = GENERATE(Flaw::other_keys, Flaw::other_gradient, Flaw::other_scale,
                             Flaw::other_dropout, Flaw::unmasked_gradient, Flaw::swapped_scores,
                             Flaw::mean_of_columns, Flaw::trained_bias, Flaw::few_heads);
  INFO(static_cast<int>(flaw));
  check_derivation({12, 12, false, true, true, false, flaw}, {{}});
}

}  // namespace
}  // namespace brz::testing
