// The attention ops of com.microsoft.
#include "formulas/attention.h"

#include "formulas/append.h"
#include "formulas/formulas.h"
#include "importers/onnx/ops/math/quantization.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// What an op attends with. The first three are `[batch, heads, length, size]`.
struct Operands {
  Value queries;
  Value keys;
  Value values;
  Value mask;  // of the keys, in any of its forms; or null
  Value bias;  // or null
};

Value optional_input(const OnnxNode& node, int64_t index) {
  return node.has_input(index) ? node.input(index) : Value();
}

Value in_heads(const OnnxNode& node, Value x) { return split_heads(x, node.integer("num_heads")); }

/// A vector holds where each row's keys end, and if it is twice as long, then where they start.
Value visible_by_bounds(Value bounds, const Size& batch, const Size& keys) {
  Graph& graph = bounds.graph();
  const Value key = count_to(graph, keys);
  const auto part = [&](Value all, const Size& first) {
    return along_axis(slice_axis(all, 0, first, batch), 0, 4);
  };
  const Value is_before_end = key < part(bounds, 0);
  if (bounds.dim(0) == batch) return is_before_end;
  const Value starts = part(pad_axis(bounds, 0, 0, 0, batch), batch);
  const Value has_starts = equal(size_value(graph, bounds.dim(0)), size_value(graph, 2 * batch));
  return is_before_end & (~has_starts | (key >= starts));
}

Value visible_keys(Value mask, Value queries, const Size& keys) {
  if (mask.rank() == 1) return visible_by_bounds(cast(mask, DType::i64), queries.dim(0), keys);
  if (mask.rank() == 2) return unsqueeze(mask, {1, 2}) > 0;
  if (mask.rank() == 3) return unsqueeze(mask, {1}) > 0;
  if (mask.rank() != 4) fail_invalid("its mask cannot be {}", mask.type());
  // A square for the longest sequence, of which the queries take the latest rows.
  return slice_axis(slice_axis(mask, 2, keys - queries.dim(2), queries.dim(2)), 3, 0, keys) > 0;
}

/// The keys or values of earlier calls, whose last two axes are `[length, size]`.
struct Past {
  Value cache;
  /// How many rows are filled, if the cache is a buffer that keeps its capacity.
  std::optional<Size> filled;

  Size length() const { return cache ? filled.value_or(cache.dim(-2)) : 0; }

  /// The cache for the next call. It is one node, which a state can do in place.
  Value with(Value rows) const {
    rows = cast(rows, cache.dtype());
    const int64_t axis = cache.rank() - 2;
    if (!filled) return concat({cache, rows}, axis);
    Graph& graph = cache.graph();
    const Size& capacity = cache.dim(axis);
    require_nonnegative(graph, capacity - *filled - rows.dim(axis),
                        "its past has no room for the new keys after 'past_sequence_length'");
    // To grow in place, the starts must come before the first use of the cache.
    const Value starts = broadcast_to(size_value(graph, *filled), {rows.dim(0)});
    Shape shape = rows.shape();
    shape[axis] = capacity;
    return append(with_shape(cache, shape), rows, starts, {axis, capacity, capacity});
  }

  /// The rows that count, once `count` new ones are in `present`.
  Value used_part(Value present, const Size& count) const {
    return filled ? slice_axis(present, present.rank() - 2, 0, *filled + count) : present;
  }
};

/// GPT-NeoX's rotary embedding, for rows whose positions count from `first`.
Value rotated(const OnnxNode& node, Value x, const Size& first) {
  constexpr double kBase = 10000;
  Graph& graph = node.graph();
  const int64_t declared = node.integer("rotary_embedding_dim", 0);
  if (declared < 0 || declared % 2 != 0)
    fail_invalid("'rotary_embedding_dim' cannot be {}", declared);
  require_nonnegative(graph, x.dim(3) - declared, "'rotary_embedding_dim' is larger than a head");
  const Size pairs = floor_div(declared > 0 ? Size(declared) : x.dim(3), 2);
  const Value shares = cast(count_to(graph, pairs), x.dtype()) / size_as(graph, pairs, x.dtype());
  const Value positions = cast(count_to(graph, x.dim(2)) + size_value(graph, first), x.dtype());
  const Value angles = along_axis(positions, 2, 4) * pow(scalar(graph, x.dtype(), kBase), -shares);
  return rotate_pairs(x, apply(Op::cos, angles), apply(Op::sin, angles), false);
}

/// In a beam search, an item of the batch is one beam. `sources` is `[searches, beams, capacity]`,
/// and says which beam of the same search holds each of the first `past` rows.
Value from_beams(Value rows, Value sources, const Size& past) {
  const Size& searches = sources.dim(0);
  const Size& beams = sources.dim(1);
  require_equal(rows.graph(), searches * beams, rows.dim(0),
                "'cache_indirection' must have one beam for each item of the batch");
  require_nonnegative(rows.graph(), sources.dim(2) - past,
                      "'cache_indirection' is shorter than the past");
  const Value by_beam = reshape(rows, joined({searches, beams}, row_shape(rows)));
  const Value places = take(by_beam, 4, 0);
  const Value row = index_along(places, 3);
  const Value given = pad_axis(slice_axis(sources, 2, 0, past), 0, 2, 0, rows.dim(2) - past);
  const Value beam = select(row < size_value(rows.graph(), past),
                            unsqueeze(cast(given, DType::i64), {2}), index_along(places, 1));
  return reshape(
      gather(by_beam, {index_along(places, 0), beam, index_along(places, 2), row}, 0, false),
      rows.shape());
}

/// Gives the result as `[batch, length, heads * size]`, and with `gives_scores` those too.
Values attend_to(const OnnxNode& node, const Operands& in, const Size& past,
                 bool gives_scores = false) {
  Attending how{.past = past};
  if (node.real("scale", 0) != 0) how.scale = node.real("scale");
  if (node.flag("unidirectional")) how.window.keys_after = 0;
  if (gives_scores) how.scores = 2;
  Value bias = in.bias ? widen(in.bias) : Value();
  if (in.mask) {
    const Value penalty =
        select(visible_keys(in.mask, in.queries, in.keys.dim(2)),
               scalar(node.graph(), in.queries.dtype(), 0), node.real("mask_filter_value", -10000));
    bias = bias ? bias + penalty : penalty;
  }
  Values results = attend(in.queries, in.keys, in.values, bias, how);
  results.front() = join_heads(results.front());
  return results;
}

/// `projected` has the queries, the keys and the values side by side.
Values attend_to_self(const OnnxNode& node, Value projected, Operands in, const Past& past,
                      DType dtype) {
  const Size third = floor_div(projected.dim(2), 3);
  const Shape widths =
      node.has("qkv_hidden_sizes") ? to_shape(node.integers("qkv_hidden_sizes")) : Shape(3, third);
  if (widths.size() != 3) fail_invalid("'qkv_hidden_sizes' must have 3 entries");
  const Values parts = cut_into(projected, 2, widths);
  in.queries = in_heads(node, parts[0]);
  in.keys = in_heads(node, parts[1]);
  in.values = in_heads(node, parts[2]);
  if (node.flag("do_rotary")) {
    in.queries = rotated(node, in.queries, past.length());
    in.keys = rotated(node, in.keys, past.length());
  }
  const auto stacked = [&] {
    return concat({unsqueeze(in.keys, {0}), unsqueeze(in.values, {0})}, 0);
  };
  Value present;
  if (past.cache) {
    present = past.with(stacked());
    const Value used = past.used_part(present, in.keys.dim(2));
    in.keys = widen(take(used, 0, 0));
    in.values = widen(take(used, 0, 1));
  }
  Values results = attend_to(node, in, past.length());
  if (node.has_output(1)) results.push_back(present ? present : stacked());
  for (Value& result : results) result = cast(result, dtype);
  return results;
}

/// Keys and values in one tensor. `length` is the input that says how full a shared buffer is.
Past stacked_past(const OnnxNode& node, int64_t index, std::optional<int64_t> length) {
  if (!node.has_input(index)) return {};
  const Value cache = node.input_of_rank(index, 5);
  if (!node.flag("past_present_share_buffer")) return {cache};
  if (!length || !node.has_input(*length))
    fail_invalid("'past_present_share_buffer' needs the input 'past_sequence_length'");
  return {cache, node.integer_input(*length).size()};
}

Values projected_attention(const OnnxNode& node) {
  const Value x = widen(node.input_of_rank(0, 3));
  Value projected = dot(x, widen(node.input_of_rank(1, 2)));
  if (node.has_input(2))
    projected = projected + widen(with_shape(node.input(2), {projected.dim(2)}));
  return attend_to_self(node, projected,
                        {.mask = optional_input(node, 3), .bias = optional_input(node, 5)},
                        stacked_past(node, 4, 6), node.input(0).dtype());
}

Values quantized_attention(const OnnxNode& node) {
  node.input_of_rank(0, 3);
  const Value x = centered(node, 0, 6, -2);
  const Value sums = dot(x, centered(node, 1, 7, -1));
  const Value scale = widen(node.scalar_input(3)) * widen(aligned_with(sums, -1, node.input(4)));
  const Value projected =
      cast(sums, DType::f32) * scale + widen(with_shape(node.input(2), {sums.dim(2)}));
  return attend_to_self(node, projected, {.mask = optional_input(node, 5)},
                        stacked_past(node, 8, std::nullopt), node.input(2).dtype());
}

/// The three may come packed in the first input, or the last two in the second, as
/// `[batch, length, heads, 3 or 2, size]`. Keys and values of rank 4 have their bias already.
Values heads_of_inputs(const OnnxNode& node) {
  Values parts;
  for (int64_t index = 0; parts.size() < 3; ++index) {
    const Value x = widen(node.input(index));
    if (x.rank() != 5) {
      parts.push_back(x.rank() == 4 && index > 0 ? x : widen(node.input_of_rank(index, 3)));
      continue;
    }
    for (int64_t part = 0; parts.size() < 3; ++part)
      parts.push_back(reshape(take(x, 3, part), {x.dim(0), x.dim(1), x.dim(2) * x.dim(4)}));
  }
  Size start = 0;
  for (Value& part : parts) {
    if (part.rank() == 4) continue;
    if (node.has_input(3))
      part = part + slice_axis(widen(node.input_of_rank(3, 1)), 0, start, part.dim(2));
    start += part.dim(2);
    part = in_heads(node, part);
  }
  return parts;
}

Values multi_head_attention(const OnnxNode& node) {
  const Values parts = heads_of_inputs(node);
  Operands in{parts[0], parts[1], parts[2], optional_input(node, 4), optional_input(node, 5)};
  Values presents = {in.keys, in.values};
  Past past;
  if (node.has_input(6)) {
    if (node.has_input(8)) past.filled = node.integer_input(8).size();
    const auto after_past = [&](int64_t which, Value rows) {
      past.cache = node.input_of_rank(6 + which, 4);
      presents[which] = past.with(rows);
      const Value all = widen(past.used_part(presents[which], rows.dim(2)));
      return node.has_input(9) ? from_beams(all, node.input_of_rank(9, 3), past.length()) : all;
    };
    in.keys = after_past(0, in.keys);
    in.values = after_past(1, in.values);
  }
  const Values attended = attend_to(node, in, past.length(), node.has_output(3));
  Values results = {attended.front(), presents[0], presents[1], attended.back()};
  for (Value& result : results) result = cast(result, node.input(0).dtype());
  return results;
}

}  // namespace

Rules microsoft_attention_rules() {
  return {
      {"com.microsoft.Attention", projected_attention},
      {"com.microsoft.MultiHeadAttention", multi_head_attention},
      {"com.microsoft.QAttention", quantized_attention},
  };
}

}  // namespace brz::onnx
