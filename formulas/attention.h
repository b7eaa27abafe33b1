// Attention, as a composite. Its operands are [batch, heads, length, size], and several heads of
// the queries in a row may share one of the keys and values.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace brz {

/// How far from its own position a query sees. Causal attention has 0 keys after it.
struct KeyWindow {
  int64_t keys_before = -1;  // negative for all
  int64_t keys_after = -1;

  /// bool[..., queries, keys], where the first query is at the position `first`; null if all true.
  Value holds(Value first, const Size& queries, const Size& keys) const;
};

/// The attributes of an `attention` node.
struct Attending {
  std::optional<double> scale;  // of the scores; by default 1 / sqrt(size)
  float softcap = 0;            // if above 0, a tanh keeps the scores within it
  /// The second result, if any: the scores once they are scaled (0), capped, biased or weights (3).
  std::optional<int64_t> scores;
  KeyWindow window;
  Size past = 0;  // the position of the first query among the keys
};

/// `bias` is added to the scores, and may be null. A query that sees no key gives zeros.
Values attend(Value queries, Value keys, Value values, Value bias, const Attending& how);

/// How the weights follow from the products of queries and keys:
///
///     scores  = select(visible, products * scale + bias, hidden_score)
///     weights = select(all of kept, softmax(scores) * boost, 0)
///
/// The tensors broadcast to `[batch, heads, queries, keys]`, and may be null.
struct Weighing {
  std::optional<double> scale;  // by default 1 / sqrt(size)
  Value bias;
  Value visible;
  float hidden_score = 0;
  bool is_causal = false;          // a query sees the keys up to its own position
  bool zeroes_hidden_rows = true;  // whose scores are all -inf; otherwise their weights are NaN
  Values kept;
  float boost = 1;
};

/// The gradients of the queries, keys and values, from that of the result. The weights are made
/// again, so the forward pass need keep no number for each query and key.
Values attention_gradients(Value queries, Value keys, Value values, Value gradient,
                           const Weighing& how);
/// That of an `attention_gradient` node, with `operands` for its own.
Weighing weighing_of(const Node& gradient, const Values& operands);

/// From `[batch, length, heads * size]` to `[batch, heads, length, size]`, and back.
Value split_heads(Value x, int64_t heads);
Value join_heads(Value x);

/// Turns the first pairs of each head by their angles, whose tables broadcast to `[batch, heads,
/// length, pairs]`. A pair is two neighbours if `interleaved`, and otherwise lies that many apart.
Value rotate_pairs(Value x, Value cosine, Value sine, bool interleaved);

/// A softmax over the last axis that gives zeros for a row that is wholly masked.
Value masked_softmax(Value scores);
/// `bias`, or zeros if that is null, with -inf wherever `visible` is false.
Value hiding(Value visible, Value bias, DType dtype);
Value score_scale(Graph& graph, std::optional<double> scale, DType dtype, const Size& head_size);
/// A product per head, where several heads of `a` in a row share one of `b`.
Value grouped_product(Value a, Value b);

}  // namespace brz
