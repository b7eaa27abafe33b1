#include "formulas/attention.h"

#include <cmath>

#include "formulas/formulas.h"

namespace brz {
namespace {

Attributes attributes_of(const Attending& how) {
  Attributes attributes;
  if (how.scale) attributes.push_back({"scale", static_cast<float>(*how.scale)});
  if (how.softcap > 0) attributes.push_back({"softcap", how.softcap});
  if (how.scores) attributes.push_back(choice_attribute(Op::attention, "scores", *how.scores));
  const auto [before, after] = how.window;
  if (before >= 0) attributes.push_back({"keys_before", before});
  if (after >= 0) attributes.push_back({"keys_after", after});
  if (before >= 0 || after >= 0) attributes.push_back({"past", Shape{how.past}});
  return attributes;
}

/// Each of the queries' heads has its own gradients for the keys and values that it shares.
Values gradients_by_head(const Values& in, const Weighing& how) {
  const auto& [queries, keys, values, gradient] = std::tie(in[0], in[1], in[2], in[3]);
  const Value scale = score_scale(queries.graph(), how.scale, queries.dtype(), queries.dim(3));
  Value scores = grouped_product(queries, move_axis(keys, 3, 2)) * scale;
  if (how.bias) scores = scores + how.bias;
  if (how.visible) scores = select(how.visible, scores, how.hidden_score);
  if (how.is_causal) {
    const Value first = size_value(queries.graph(), 0);
    scores = select(KeyWindow{.keys_after = 0}.holds(first, queries.dim(2), keys.dim(2)), scores,
                    -kInfinity);
  }
  const auto dropped = [&](Value x) {
    if (how.boost != 1) x = x * how.boost;
    for (const Value mask : how.kept) x = select(mask, x, 0);
    return x;
  };
  const Value weights = how.zeroes_hidden_rows ? masked_softmax(scores) : softmax(scores, 3);
  const Value of_weights = dropped(grouped_product(gradient, move_axis(values, 3, 2)));
  Value of_scores =
      weights * (of_weights - reduce(weights * of_weights, Op::add, {3}, true)) * scale;
  if (how.visible) of_scores = select(how.visible, of_scores, 0);
  return {grouped_product(of_scores, keys), matmul(move_axis(of_scores, 3, 2), queries),
          matmul(move_axis(dropped(weights), 3, 2), gradient)};
}

/// The node's one result is `[batch, queries + 2 * keys, heads, size]`.
Values joined_gradients(Values operands, const Weighing& how) {
  const Shape scores = joined(outer_shape(operands[0]), {operands[1].dim(2)});
  for (const Value each : {how.bias, how.visible}) {
    if (each) operands.push_back(broadcast_to(each, scores));
  }
  for (const Value mask : how.kept) operands.push_back(broadcast_to(mask, scores));
  const double scale = how.scale.value_or(1 / std::sqrt(operands[0].dim(3).constant()));
  Node described{Op::attention_gradient, {}, {{"scale", static_cast<float>(scale)}}};
  Attributes& attributes = described.attributes;
  attributes = with_flag(attributes, "has_bias", static_cast<bool>(how.bias));
  if (how.visible) attributes.push_back({"hidden_score", how.hidden_score});
  attributes = with_flag(attributes, "is_causal", how.is_causal);
  attributes = with_flag(attributes, "zeroes_hidden_rows", how.zeroes_hidden_rows);
  if (how.boost != 1) attributes.push_back({"boost", how.boost});
  const Value all = composite(Op::attention_gradient, attributes, operands, [&](const Values& in) {
                      Values parts = gradients_by_head(in, weighing_of(described, in));
                      for (Value& part : parts) part = move_axis(part, 1, 2);
                      return Values{concat(parts, 1)};
                    }).front();
  Values parts = cut_into(all, 1, {scores[2], scores[3], scores[3]});
  for (Value& part : parts) part = move_axis(part, 1, 2);
  return parts;
}

}  // namespace

Value masked_softmax(Value scores) {
  const Value largest = reduce(scores, Op::max, {-1}, true);
  const Value powers = exp(scores - select(equal(largest, -kInfinity), 0, largest));
  const Value sum = reduce(powers, Op::add, {-1}, true);
  return powers * select(equal(sum, 0), 0, 1 / sum);
}

Value rotate_pairs(Value x, Value cosine, Value sine, bool interleaved) {
  const Size& half = cosine.dim(3);
  const Value real = slice_axis(x, 3, 0, half, interleaved ? 2 : 1);
  const Value imaginary = slice_axis(x, 3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
  cosine = broadcast_to(cosine, real.shape());
  sine = broadcast_to(sine, real.shape());
  const int64_t pair_axis = interleaved ? 4 : 3;
  const Value pairs = concat({unsqueeze(real * cosine - imaginary * sine, {pair_axis}),
                              unsqueeze(real * sine + imaginary * cosine, {pair_axis})},
                             pair_axis);
  const Value y = reshape(pairs, joined(outer_shape(x), {half * 2}));
  if (y.dim(3) == x.dim(3)) return y;
  return concat({y, slice_axis(x, 3, y.dim(3), x.dim(3) - y.dim(3))}, 3);
}

Value KeyWindow::holds(Value first, const Size& queries, const Size& keys) const {
  if (keys_before < 0 && keys_after < 0) return {};
  const Value key = count_to(first.graph(), keys);
  const Value query = along_axis(count_to(first.graph(), queries), 0, 2) + first;
  if (keys_before < 0) return key - query <= keys_after;
  const Value is_recent = query - key <= keys_before;
  return keys_after < 0 ? is_recent : is_recent & (key - query <= keys_after);
}

Value split_heads(Value x, int64_t heads) {
  if (heads < 1) fail_invalid("it cannot have {} heads", heads);
  return move_axis(reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)}), 2, 1);
}

Value join_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Value hiding(Value visible, Value bias, DType dtype) {
  return select(visible, bias ? bias : scalar(visible.graph(), dtype, 0), -kInfinity);
}

Value score_scale(Graph& graph, std::optional<double> scale, DType dtype, const Size& head_size) {
  return scale ? scalar(graph, dtype, *scale) : 1 / sqrt(size_as(graph, head_size, dtype));
}

Value grouped_product(Value a, Value b) {
  if (a.dim(1) == b.dim(1)) return matmul(a, b);
  const Value grouped =
      reshape(a, {a.dim(0), b.dim(1), floor_div(a.dim(1), b.dim(1)) * a.dim(2), a.dim(3)});
  return reshape(matmul(grouped, b), {a.dim(0), a.dim(1), a.dim(2), b.dim(3)});
}

Values attend(Value queries, Value keys, Value values, Value bias, const Attending& how) {
  Graph& graph = queries.graph();
  const DType dtype = accumulator_dtype(queries.dtype());
  Values operands = {queries, keys, values};
  if (bias) operands.push_back(bias);
  return composite(Op::attention, attributes_of(how), operands, [&](const Values& in) {
    Value added = bias ? in[3] : Value();
    if (const Value near =
            how.window.holds(size_value(graph, how.past), in[0].dim(2), in[1].dim(2)))
      added = hiding(near, added, dtype);
    const Value scale = score_scale(graph, how.scale, dtype, queries.dim(3));
    const double cap = how.softcap;
    const Value scaled = grouped_product(widen(in[0]), move_axis(widen(in[1]), 3, 2)) * scale;
    const Value capped = cap > 0 ? tanh(scaled / cap) * cap : scaled;
    const Value biased = added ? capped + broadcast_to(added, scaled.shape()) : capped;
    const Value weights = masked_softmax(biased);
    Values results = {cast(grouped_product(weights, cast(in[2], dtype)), queries.dtype())};
    if (how.scores)
      results.push_back(
          cast(Values{scaled, capped, biased, weights}[*how.scores], queries.dtype()));
    return results;
  });
}

Weighing weighing_of(const Node& gradient, const Values& operands) {
  Weighing how = {.scale = gradient.real("scale"),
                  .is_causal = gradient.integer("is_causal") != 0,
                  .zeroes_hidden_rows = gradient.integer("zeroes_hidden_rows") != 0};
  auto next = operands.begin() + 4;
  if (gradient.integer("has_bias") != 0) how.bias = *next++;
  if (gradient.find_attribute("hidden_score") != nullptr) {
    how.visible = *next++;
    how.hidden_score = gradient.real("hidden_score");
  }
  how.kept.assign(next, operands.end());
  if (gradient.find_attribute("boost") != nullptr) how.boost = gradient.real("boost");
  return how;
}

Values attention_gradients(Value queries, Value keys, Value values, Value gradient,
                           const Weighing& how) {
  const Size& size = queries.dim(3);
  const Values operands = {queries, keys, values, gradient};
  const bool has_one_shape = size.is_constant() && values.type() == keys.type() &&
                             gradient.type() == queries.type() && keys.dim(0) == queries.dim(0) &&
                             keys.dim(3) == size && queries.dtype() == DType::f32;
  Values results =
      has_one_shape ? joined_gradients(operands, how) : gradients_by_head(operands, how);
  if (keys.dim(1) == queries.dim(1)) return results;
  for (Value& shared : std::span(results).subspan(1)) {
    const Shape split = {shared.dim(0), keys.dim(1), floor_div(shared.dim(1), keys.dim(1)),
                         shared.dim(2), shared.dim(3)};
    shared = reduce(reshape(shared, split), Op::add, {2});
  }
  return results;
}

}  // namespace brz
