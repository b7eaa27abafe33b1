// The attention ops of com.microsoft.
#include "formulas/attention.h"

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

/// Gives the result as `[batch, length, heads * size]`, and with `gives_scores` those too.
Values attend_to(const OnnxNode& node, const Operands& in, const Size& past,
                 bool gives_scores = false) {
  if (node.flag("do_rotary")) fail_unsupported("'do_rotary' is not supported");
  if (node.flag("past_present_share_buffer"))
    fail_unsupported("'past_present_share_buffer' is not supported");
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
Values attend_to_self(const OnnxNode& node, Value projected, Operands in, Value past, DType dtype) {
  const Size third = floor_div(projected.dim(2), 3);
  const Shape widths =
      node.has("qkv_hidden_sizes") ? to_shape(node.integers("qkv_hidden_sizes")) : Shape(3, third);
  if (widths.size() != 3) fail_invalid("'qkv_hidden_sizes' must have 3 entries");
  const Values parts = cut_into(projected, 2, widths);
  in.queries = in_heads(node, parts[0]);
  in.keys = in_heads(node, parts[1]);
  in.values = in_heads(node, parts[2]);
  const auto stacked = [&] {
    return concat({unsqueeze(in.keys, {0}), unsqueeze(in.values, {0})}, 0);
  };
  Value present;
  if (past) {
    if (past.rank() != 5) fail_invalid("its past is {}, but must have rank 5", past.type());
    // As one concat, which a state can do in place.
    present = concat({past, cast(stacked(), past.dtype())}, 3);
    in.keys = widen(take(present, 0, 0));
    in.values = widen(take(present, 0, 1));
  }
  Values results = attend_to(node, in, past ? past.dim(3) : 0);
  if (node.has_output(1)) results.push_back(past ? present : stacked());
  for (Value& result : results) result = cast(result, dtype);
  return results;
}

Values projected_attention(const OnnxNode& node) {
  const Value x = widen(node.input_of_rank(0, 3));
  Value projected = dot(x, widen(node.input_of_rank(1, 2)));
  if (node.has_input(2))
    projected = projected + widen(with_shape(node.input(2), {projected.dim(2)}));
  return attend_to_self(node, projected,
                        {.mask = optional_input(node, 3), .bias = optional_input(node, 5)},
                        optional_input(node, 4), node.input(0).dtype());
}

Values quantized_attention(const OnnxNode& node) {
  node.input_of_rank(0, 3);
  const Value x = centered(node, 0, 6, -2);
  const Value sums = dot(x, centered(node, 1, 7, -1));
  const Value scale = widen(node.scalar_input(3)) * widen(aligned_with(sums, -1, node.input(4)));
  const Value projected =
      cast(sums, DType::f32) * scale + widen(with_shape(node.input(2), {sums.dim(2)}));
  return attend_to_self(node, projected, {.mask = optional_input(node, 5)}, optional_input(node, 8),
                        node.input(2).dtype());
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
  if (node.has_input(8) || node.has_input(9))
    fail_unsupported("'past_sequence_length' and 'cache_indirection' are not supported");
  const Values parts = heads_of_inputs(node);
  Operands in{parts[0], parts[1], parts[2], optional_input(node, 4), optional_input(node, 5)};
  Size past = 0;
  if (node.has_input(6)) {
    past = node.input_of_rank(6, 4).dim(2);
    const auto appended = [](Value cache, Value rows) {
      return widen(concat({cache, cast(rows, cache.dtype())}, 2));
    };
    in.keys = appended(node.input(6), in.keys);
    in.values = appended(node.input_of_rank(7, 4), in.values);
  }
  const Values attended = attend_to(node, in, past, node.has_output(3));
  Values results = {attended.front(), in.keys, in.values, attended.back()};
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
