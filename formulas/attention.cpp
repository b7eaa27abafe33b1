#include "formulas/attention.h"

#include "formulas/formulas.h"

namespace brz {
namespace {

Attributes attributes_of(const Attending& how) {
  Attributes attributes;
  if (how.scale) attributes.push_back({"scale", *how.scale});
  if (how.softcap > 0) attributes.push_back({"softcap", how.softcap});
  if (how.scores) attributes.push_back(choice_attribute(Op::attention, "scores", *how.scores));
  const auto [before, after] = how.window;
  if (before >= 0) attributes.push_back({"keys_before", before});
  if (after >= 0) attributes.push_back({"keys_after", after});
  if (before >= 0 || after >= 0) attributes.push_back({"past", Shape{how.past}});
  return attributes;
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

Value score_scale(Graph& graph, std::optional<float> scale, DType dtype, const Size& head_size) {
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

}  // namespace brz
