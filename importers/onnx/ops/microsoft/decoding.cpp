// The attention of com.microsoft's language models, and its rotary position embedding.
#include "formulas/append.h"
#include "formulas/attention.h"
#include "formulas/formulas.h"
#include "formulas/norms.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// `[batch, 1, length, size]` rows of a table of cosines or sines.
Value angles_at(const OnnxNode& node, int64_t table, Value positions) {
  return unsqueeze(widen(gather(node.input_of_rank(table, 2), {positions}, 0, false)), {1});
}

Value rotary_embedding(const OnnxNode& node) {
  if (node.real("scale", 1) != 1) fail_unsupported("a 'scale' is not supported");
  const Value given = node.input_of_min_rank(0, 3);
  const Size rotated = node.input_of_rank(2, 2).dim(1) * 2;
  Value x = widen(given);
  if (given.rank() != 4) {
    const int64_t heads = node.integer("num_heads", 0);
    const Size size = heads > 0 ? floor_div(x.dim(2), heads) : rotated;
    x = move_axis(reshape(x, {x.dim(0), x.dim(1), floor_div(x.dim(2), size), size}), 2, 1);
  }
  // A lone number is the position of the first token.
  Value positions = cast(node.input(1), DType::i64);
  if (positions.rank() < 2)
    positions = unsqueeze(reshape(positions, {}) + count_to(node.graph(), x.dim(2)), {0});
  const int64_t declared = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int64_t table) {
    const Value all = angles_at(node, table, positions);
    return declared > 0 ? slice_axis(all, 3, 0, declared / 2) : all;
  };
  const Value y = rotate_pairs(x, angles(2), angles(3), node.flag("interleaved"));
  return cast(given.rank() == 4 ? y : join_heads(y), given.dtype());
}

/// GroupQueryAttention. Each item of the batch has its own number of keys, padded on the right.
class CachedAttention {
 public:
  explicit CachedAttention(const OnnxNode& node)
      : node_(node), graph_(node.graph()), total_(node.integer_input(6).size()) {
    if (node.has_input(kKeyScale) || node.has_input(kKeyScale + 1))
      fail_unsupported("a quantized cache is not supported\n  export it with floats");
    split_inputs();
    const auto by_item = [&](int64_t index) {
      return with_shape(flattened(cast(node.input(index), DType::i64)), {queries_.dim(0)});
    };
    ends_ = by_item(5) + 1;
    check(reduce((ends_ >= 0) & (ends_ <= size_value(graph_, total_)), Op::bit_and, {0}),
          "'seqlens_k' must lie below 'total_sequence_length'");
    const Value fresh = node.has_input(kQueryLengths) ? by_item(kQueryLengths)
                                                      : size_value(graph_, queries_.dim(2));
    starts_ = maximum(ends_ - fresh, 0);
    if (node.flag("do_rotary")) positions_ = positions();
    if (node.flag("sliding_window_cache")) count_from_oldest_key();
  }

  Values build() {
    const Value keys = cached(3, prepared(keys_, kQueryNorm + 1, "k_norm_epsilon"));
    const Value values = cached(4, values_);
    const Size first = first_visible_key();
    const auto seen = [&](Value cache) {
      return widen(slice_axis(cache, 2, first, total_ - first));
    };
    const Value key = count_to(graph_, total_ - first) + size_value(graph_, first);
    const Value is_filled = key < along_axis(ends_, 0, 4);

    const Value scores =
        scores_of(prepared(queries_, kQueryNorm, "q_norm_epsilon"), seen(keys), first);
    const Value near = window().holds(along_axis(starts_, 0, 4) - size_value(graph_, first),
                                      queries_.dim(2), total_ - first);
    const Value weights =
        weights_of(select(near ? near & is_filled : is_filled, scores, -kInfinity));
    // A cache of fixed capacity may hold anything beyond an item's end.
    const Value filled = select(along_axis(key, 2, 4) < along_axis(ends_, 0, 4), seen(values), 0);
    const DType dtype = node_.input(0).dtype();
    Values results = {cast(join_heads(grouped_product(weights, filled)), dtype), kept(keys),
                      kept(values)};
    if (node_.has_output(3))
      results.push_back(cast(node_.integer("qk_output", 0) == 2 ? weights : scores, dtype));
    return results;
  }

 private:
  // The positions of its later inputs.
  static constexpr int64_t kCosines = 7;
  static constexpr int64_t kPositions = 9;
  static constexpr int64_t kBias = 10;
  static constexpr int64_t kSinks = 11;
  static constexpr int64_t kKeyScale = 12;
  static constexpr int64_t kQueryNorm = 14;
  static constexpr int64_t kQueryLengths = 16;

  void split_inputs() {
    const int64_t heads = node_.integer("num_heads");
    const int64_t key_heads = node_.integer("kv_num_heads");
    if (heads < 1 || key_heads < 1 || heads % key_heads != 0)
      fail_invalid("{} heads cannot share {} heads of keys", heads, key_heads);
    const auto input = [&](int64_t index) { return widen(node_.input_of_rank(index, 3)); };
    const Values parts =
        node_.has_input(1) ? Values{split_heads(input(0), heads), split_heads(input(1), key_heads),
                                    split_heads(input(2), key_heads)}
                           : cut_into(split_heads(input(0), heads + (2 * key_heads)), 1,
                                      {heads, key_heads, key_heads});
    queries_ = parts[0];
    const Shape shape = {queries_.dim(0), key_heads, parts[1].dim(2), queries_.dim(3)};
    keys_ = with_shape(parts[1], shape);
    values_ = with_shape(parts[2], shape);
  }

  Value positions() const {
    const Size& length = queries_.dim(2);
    const Value steps = unsqueeze(count_to(graph_, length), {0});
    if (!node_.has_input(kPositions)) return unsqueeze(starts_, {1}) + steps;
    const Value given = cast(node_.input_of_rank(kPositions, 2), DType::i64);
    if (node_.has_input(kQueryLengths)) return given;
    // A first prompt counts on from the first number.
    const Value first = pad_axis(flattened(given), 0, 0, 0, 1 - element_count(given.shape()));
    return select(equal(size_value(graph_, length), size_value(graph_, total_)), first + steps,
                  given);
  }

  /// Queries or keys, normalized and rotated.
  Value prepared(Value x, int64_t norm, std::string_view epsilon) const {
    if (node_.has_input(norm)) {
      x = rms_norm(x, widen(with_shape(node_.input(norm), {x.dim(3)})), 3,
                   node_.real(epsilon, node_.real("qk_norm_epsilon", 1e-6F)));
    }
    if (!positions_ || x.dim(2) == 0) return x;
    return rotate_pairs(x, angles_at(node_, kCosines, positions_),
                        angles_at(node_, kCosines + 1, positions_),
                        node_.flag("rotary_interleaved"));
  }

  /// The cache at that input with the new rows. One that is longer than needed keeps its capacity.
  Value cached(int64_t index, Value rows) const {
    rows = cast(rows, node_.input(0).dtype());
    Shape shape = rows.shape();
    shape[2] = node_.has_input(index) ? node_.input_of_rank(index, 4).dim(2) : 0;
    const Value past = node_.has_input(index) ? with_shape(node_.input(index), shape)
                                              : full(graph_, {rows.dtype(), shape}, 0);
    return append(past, rows, starts_, {2, shape[2], max(shape[2], total_)});
  }

  /// Such a cache holds the latest keys from its first row on. Once it is full, it drops all but a
  /// window of them. One that is shorter than the window, as an empty one is, first grows.
  void count_from_oldest_key() {
    const int64_t size = window().keys_before + 1;
    if (size < 1) fail_invalid("'sliding_window_cache' needs a 'local_window_size'");
    if (node_.has_input(kBias) || node_.has_output(3))
      fail_unsupported(
          "'sliding_window_cache' is not supported with a bias, or with the scores as an output");
    const Size given = node_.input_of_rank(3, 4).dim(2);
    capacity_ = max(given, min(total_, size));
    const Value capacity = size_value(graph_, capacity_);
    const Value at_once = maximum(capacity - size, 0) + 1;
    const auto dropped = [&](Value count) {
      return (maximum(count - capacity, 0) + at_once - 1) / at_once * at_once;
    };
    const Value oldest = dropped(starts_);
    newly_dropped_ = dropped(ends_) - oldest;
    starts_ = starts_ - oldest;
    ends_ = ends_ - oldest;
    check(reduce(starts_ <= size_value(graph_, given), Op::bit_and, {0}),
          "its cache is too short for the window and for the keys so far");
    total_ = min(total_, given + queries_.dim(2));
  }

  /// What the next call gets of a cache with the new rows.
  Value kept(Value cache) const {
    if (!newly_dropped_) return cache;
    const Value row =
        along_axis(count_to(graph_, capacity_), 2, 3) + along_axis(newly_dropped_, 0, 3);
    const Value heads = take(cache, 3, 0);
    return gather(cache,
                  {index_along(heads, 0), index_along(heads, 1),
                   minimum(row, size_value(graph_, cache.dim(2) - 1))},
                  0, false);
  }

  KeyWindow window() const {
    const int64_t size = node_.integer("local_window_size", -1);
    if (size == 0) fail_invalid("'local_window_size' cannot be 0");
    return {size > 0 ? size - 1 : -1, node_.flag("causal", true) ? 0 : -1};
  }

  /// The keys before the window are not even read.
  Size first_visible_key() const {
    const int64_t before = window().keys_before;
    if (before < 0 || node_.has_output(3)) return 0;
    const Value earliest = minimum(reduce(starts_, Op::min, {0}), size_value(graph_, total_));
    return min(to_size(maximum(earliest - before, 0), "skipped"), total_);
  }

  Value scores_of(Value queries, Value keys, const Size& first) const {
    const float scale = node_.real("scale", 0);
    Value scores = grouped_product(queries, move_axis(keys, 3, 2)) *
                   score_scale(graph_, scale != 0 ? std::optional(scale) : std::nullopt, DType::f32,
                               queries.dim(3));
    if (const float cap = node_.real("softcap", 0); cap > 0) scores = tanh(scores / cap) * cap;
    if (!node_.has_input(kBias)) return scores;
    const Value bias = slice_axis(widen(node_.input_of_rank(kBias, 4)), 3, first, total_ - first);
    return scores + broadcast_to(bias, scores.shape());
  }

  /// A sink is a score without a key, which takes a share of the weight.
  Value weights_of(Value scores) const {
    if (!node_.has_input(kSinks) && node_.integer("smooth_softmax", 0) <= 0)
      return masked_softmax(scores);
    const Value sinks =
        node_.has_input(kSinks)
            ? along_axis(widen(with_shape(node_.input(kSinks), {scores.dim(1)})), 1, 4)
            : scalar(graph_, DType::f32, 0);
    const Value largest = maximum(reduce(scores, Op::max, {-1}, true), sinks);
    const Value powers = exp(scores - largest);
    return powers / (reduce(powers, Op::add, {-1}, true) + exp(sinks - largest));
  }

  const OnnxNode& node_;
  Graph& graph_;
  Size total_;
  // [batch, heads, length, size]
  Value queries_;
  Value keys_;
  Value values_;
  // i64[batch]: where each item's new keys start in the cache, and where its real ones end.
  Value starts_;
  Value ends_;
  Value positions_;  // of the new tokens, if they are rotated
  // Of a cache that holds only a window: its rows, and by item how many it drops in this call.
  Size capacity_;
  Value newly_dropped_;
};

Values cached_attention(const OnnxNode& node) { return CachedAttention(node).build(); }

}  // namespace

Rules decoding_rules() {
  return {
      {"com.microsoft.GroupQueryAttention", cached_attention},
      {"com.microsoft.RotaryEmbedding", rotary_embedding},
  };
}

}  // namespace brz::onnx
