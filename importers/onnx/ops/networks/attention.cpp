// Attention, and the rotary position embedding that goes with it.
#include "formulas/attention.h"

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// `[batch, length, heads * size]` as `[batch, heads, length, size]`. Rank 4 has that form already.
Value split_heads(const OnnxNode& node, int64_t index, std::string_view head_count) {
  if (node.input(0).rank() == 4) return node.input_of_rank(index, 4);
  return brz::split_heads(node.input_of_rank(index, 3), node.integer(head_count));
}

/// Back to the rank of the node's first input.
Value join_heads(const OnnxNode& node, Value x) {
  return node.input(0).rank() == 4 ? x : brz::join_heads(x);
}

Attending attending(const OnnxNode& node) {
  Attending how{.softcap = node.real("softcap", 0)};
  if (node.has("scale")) how.scale = node.real("scale");
  if (node.has_output(3)) how.scores = node.integer("qk_matmul_output_mode", 0);
  if (how.scores && (how.scores < 0 || how.scores > 3))
    fail_invalid("'qk_matmul_output_mode' cannot be {}", *how.scores);
  how.window = {node.integer("left_window_size", -1),
                node.flag("is_causal") ? 0 : node.integer("right_window_size", -1)};
  if (node.has_input(4)) how.past = node.input(4).dim(2);
  return how;
}

/// What its mask adds to the scores; null if it has none.
Value mask_bias(const OnnxNode& node, const Size& keys, DType dtype) {
  if (!node.has_input(3)) return {};
  const Value mask = node.input_of_min_rank(3, 1);
  const Value bias = mask.dtype() == DType::boolean ? hiding(mask, {}, dtype) : cast(mask, dtype);
  // From opset 24 on, a mask that is too short hides the other keys, and does not broadcast.
  return node.opset() < 24 ? bias : pad_axis(bias, -kInfinity, -1, 0, max(keys - mask.dim(-1), 0));
}

Values attention(const OnnxNode& node) {
  const Value queries = split_heads(node, 0, "q_num_heads");
  Value keys = split_heads(node, 1, "kv_num_heads");
  Value values = split_heads(node, 2, "kv_num_heads");
  if (node.has_input(4) || node.has_input(5)) {
    keys = concat({node.input(4), keys}, 2);
    values = concat({node.input(5), values}, 2);
  }
  const DType dtype = accumulator_dtype(queries.dtype());
  Attending how = attending(node);
  Value bias = mask_bias(node, keys.dim(2), dtype);
  if (node.has_input(6)) {
    // Each item of the batch has filled its own number of keys, and its queries are the last ones.
    const Value filled = along_axis(node.input(6), 0, 4);
    const Value key = count_to(node.graph(), keys.dim(2));
    const Value first = filled - size_value(node.graph(), queries.dim(2));
    const Value near = std::exchange(how.window, {}).holds(first, queries.dim(2), keys.dim(2));
    bias = hiding(near ? (key < filled) & near : key < filled, bias, dtype);
  }
  const Values results = attend(queries, keys, values, bias, how);
  return {join_heads(node, results.front()), keys, values, results.back()};
}

Value flex_attention(const OnnxNode& node) {
  const Value queries = node.input_of_rank(0, 4);
  const DType precision = node.dtype("softmax_precision", accumulator_dtype(queries.dtype()));
  const DType dtype = accumulator_dtype(precision);
  const auto modified = [&](std::string_view name, Value x) {
    if (!node.has(name)) return x;
    const Values results = node.call_on_tensors(name, {x});
    if (results.size() != 1) fail_invalid("its '{}' must have one output", name);
    return with_shape(results.front(), x.shape());
  };
  const Value keys = move_axis(cast(node.input_of_rank(1, 4), dtype), 3, 2);
  const Value scores =
      grouped_product(cast(queries, dtype), keys) *
      score_scale(node.graph(),
                  node.has("scale") ? std::optional(node.real("scale")) : std::nullopt, dtype,
                  queries.dim(3));
  const Value weights =
      modified("prob_mod", softmax(modified("score_mod", cast(scores, precision)), -1));
  return cast(grouped_product(cast(weights, dtype), cast(node.input_of_rank(2, 4), dtype)),
              queries.dtype());
}

Value rotary_embedding(const OnnxNode& node) {
  const Value x = widen(split_heads(node, 0, "num_heads"));
  const int64_t given = node.integer("rotary_embedding_dim", 0);
  const Size rotated = given == 0 ? x.dim(3) : given;
  const Size half = floor_div(rotated, 2);
  const auto table = [&](int64_t index) {
    const Value rows = node.has_input(3) ? gather(node.input_of_rank(index, 2),
                                                  {node.input_of_rank(3, 2)}, 0, true)
                                         : node.input_of_rank(index, 3);
    return unsqueeze(widen(with_shape(rows, {rows.dim(0), rows.dim(1), half})), {1});
  };
  const Value y = rotate_pairs(x, table(1), table(2), node.flag("interleaved"));
  return join_heads(node, cast(y, node.input(0).dtype()));
}

/// `[batch, length, heads * size]` as `[batch, length, heads, size]`, in f32.
Value unpack_heads(const OnnxNode& node, int64_t index, int64_t heads) {
  const Value x = widen(node.input_of_rank(index, 3));
  if (heads < 1) fail_invalid("it cannot have {} heads", heads);
  return reshape(x, {x.dim(0), x.dim(1), heads, floor_div(x.dim(2), heads)});
}

Values linear_attention(const OnnxNode& node) {
  const int64_t key_heads = node.integer("kv_num_heads");
  const int64_t heads = node.flag("v_num_heads") ? node.integer("v_num_heads") : key_heads;
  const Value values = unpack_heads(node, 2, heads);
  if (key_heads < 1 || heads % key_heads != 0)
    fail_invalid("it cannot have {} heads of keys for {} of values", key_heads, heads);
  const Value keys = repeat(unpack_heads(node, 1, key_heads), 2, heads / key_heads);
  const Value queries =
      repeat(unpack_heads(node, 0, node.integer("q_num_heads")), 2, heads / key_heads);
  const std::string_view rule =
      node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const Value decays = rule.starts_with("gated") ? exp(unpack_heads(node, 4, heads)) : Value();
  const Value rates =
      rule.ends_with("delta") ? unsqueeze(widen(node.input_of_rank(5, 3)), {3}) : Value();
  const DType state_dtype = node.input(node.has_input(3) ? 3 : 0).dtype();
  const Type state_type = {values.dtype(), {values.dim(0), heads, keys.dim(3), values.dim(3)}};

  const auto step = [&](Value time, const Values& states) {
    const auto now = [&](Value sequence) { return pick(sequence, 1, time); };
    const Value state = decays ? states[0] * unsqueeze(now(decays), {3}) : states[0];
    const Value key = now(keys);
    Value update = unsqueeze(now(values), {2});
    if (rates) update = (update - matmul(unsqueeze(key, {2}), state)) * unsqueeze(now(rates), {3});
    const Value next = with_shape(state + unsqueeze(key, {3}) * update, state_type.shape);
    Values results = {next, grouped_product(unsqueeze(now(queries), {2}), next)};
    if (node.has_output(2)) results.push_back(cast(next, state_dtype));
    return results;
  };
  const Value initial = node.has_input(3) ? with_shape(widen(node.input(3)), state_type.shape)
                                          : full(node.graph(), state_type, 0);
  const Values results = counted_loop(node.graph(), values.dim(1), {initial}, true, step);
  const float scale = node.real("scale", 0);
  const Value scaled = scale != 0
                           ? results[1] * scale
                           : results[1] / sqrt(size_as(node.graph(), keys.dim(3), keys.dtype()));
  const Value output = reshape(move_axis(scaled, 0, 1),
                               {values.dim(0), values.dim(1), queries.dim(2) * values.dim(3)});
  return {cast(output, node.input(0).dtype()), cast(results[0], state_dtype),
          node.has_output(2) ? move_axis(results[2], 0, 1) : Value()};
}

}  // namespace

Rules attention_rules() {
  return {
      {"Attention", attention},
      {"LinearAttention", linear_attention},
      {"RotaryEmbedding", rotary_embedding},
      {"ai.onnx.preview.FlexAttention", flex_attention},
  };
}

}  // namespace brz::onnx
