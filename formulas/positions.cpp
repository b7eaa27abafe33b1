#include "formulas/positions.h"

#include <algorithm>
#include <cstdlib>

#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/size/atoms.h"

namespace brz {
namespace {

/// The steps of views multiply, so longer ones could overflow an index that no run computes.
constexpr int64_t kLongestViewStep = 1 << 12;

/// A start or end of a slice, counted from the front and clamped to `low` and `high`.
Size slice_bound(const Integer& bound, const Size& dim, int64_t low, const Size& high) {
  if (!bound.known) {
    Graph& graph = bound.computed.graph();
    const Value given = bound.computed;
    const Value position = select(given < 0, given + size_value(graph, dim), given);
    // A symbol cannot be negative, and the bound may be -1.
    return to_size(clamp(position, low, size_value(graph, high)) + 1) - 1;
  }
  const Size& given = *bound.known;
  if (given.is_constant() && given.constant() >= kMaxSymbolValue) return high;
  if (given.is_constant() && given.constant() <= -kMaxSymbolValue) return min(low, high);
  // In this form x[k:] and x[:-k] get one size, and x[-k:] and x[:-k] add up to the whole.
  if (provably_lt(given, 0)) return min(dim - min(-given, dim - low), high);
  const Size is_negative = min(max(-given, 0), 1);
  return min(max(given + dim * is_negative, low), high);
}

/// A slice's length names its axis's several times, so a chain of slices grows exponentially
/// unless a symbol now and then stands for the formula.
Size kept_short(Graph& graph, const Size& dim) {
  constexpr int64_t kLongest = 128;
  if (!is_longer_than(dim, kLongest)) return dim;
  const std::string symbol = graph.fresh_symbol("n");
  graph.add({.op = Op::bind_size, .operands = {size_value(graph, dim)}, .defines = {symbol}});
  return Size::symbol(symbol);
}

Selection range_with_computed_step(Value dim, Value first, Value last, Value step,
                                   int64_t lowest_start) {
  const Value stride = clamp(step, -kMaxSymbolValue, kMaxSymbolValue);
  check(not_equal(stride, 0), "a step cannot be 0");
  const Value before = minimum(apply(Op::sign, stride), 0);
  const auto bound = [&](Value position, Operand low) {
    return clamp(select(position < 0, position + dim, position), low, dim + before);
  };
  const Value start = bound(first, maximum(before, lowest_start));
  const Value span = maximum((bound(last, before) - start) * apply(Op::sign, stride), 0);
  const Size count = to_size((span + abs(stride) - 1) / abs(stride));
  return {.count = count, .listed = count_to(dim.graph(), count) * stride + start};
}

/// One index tensor for each batch axis, and for each position in the last axis of the tuples.
Values tuple_positions(Value data, Value tuples, int64_t batch_axes) {
  if (tuples.rank() == 0) fail_invalid("the indices are {}, but need an axis", tuples.type());
  tuples = cast(tuples, DType::i64);
  const int64_t last = tuples.rank() - 1;
  const int64_t length = static_size(tuples.dim(last), "the length of an index");
  if (batch_axes < 0 || batch_axes > last || length > data.rank() - batch_axes) {
    fail_invalid("indices of type {} with {} batch axes do not fit {}", tuples.type(), batch_axes,
                 data.type());
  }
  Values positions;
  const Shape shape = outer_shape(tuples);
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    positions.push_back(iota(data.graph(), {DType::i64, shape}, axis));
  }
  for (int64_t i = 0; i < length; ++i) positions.push_back(take(tuples, last, i));
  return positions;
}

/// An empty tuple addresses the whole tensor, which is position 0 of a new first axis.
Value zero_for_each(Value tuples) {
  return full(tuples.graph(), {DType::i64, outer_shape(tuples)}, 0);
}

}  // namespace

Value Selection::positions(Graph& graph) const {
  return listed ? listed : count_to(graph, count) * step + size_value(graph, start);
}

Selection select_range(Graph& graph, const Size& dim, const Integer& first, const Integer& last,
                       const Integer& step, int64_t lowest_start) {
  if (!step.known || !step.known->is_constant()) {
    const Value size = size_value(graph, dim);
    const Value from = first.value(graph);
    const Value to = last.value(graph);
    return range_with_computed_step(size, from, to, step.value(graph), lowest_start);
  }
  const int64_t stride = std::clamp(step.known->constant(), -kMaxSymbolValue, kMaxSymbolValue);
  if (stride == 0) fail_invalid("a step cannot be 0");
  const Size length = kept_short(graph, dim);
  const Size high = stride > 0 ? length : length - 1;
  const Size start = slice_bound(first, length, stride > 0 ? 0 : lowest_start, high);
  const Size end = slice_bound(last, length, stride > 0 ? 0 : -1, high);
  const Size span = max(stride > 0 ? end - start : start - end, 0);
  const Size count = ceil_div(span, std::abs(stride));
  if (std::abs(stride) <= kLongestViewStep) return {start, count, stride, {}};
  if (provably_le(count, 1)) return {max(start, 0), count, 1, {}};
  return {.count = count, .listed = Selection{start, count, stride, {}}.positions(graph)};
}

Value select_along(Value x, int64_t axis, const Selection& selection) {
  if (selection.listed) return pick(x, axis, selection.listed, true);
  return slice_axis(x, axis, selection.start, selection.count, selection.step);
}

Value padded_positions(Graph& graph, const Size& dim, const Size& low, const Size& high,
                       std::string_view mode) {
  const Value last = size_value(graph, dim - 1);
  const Value index = count_to(graph, low + dim + high) - size_value(graph, low);
  if (mode == "edge") return clamp(index, 0, last);
  if (mode == "wrap") return floor_mod(index, last + 1);
  if (mode == "reflect") return last - abs(apply(Op::rem, abs(index), last * 2) - last);
  const Value phase = floor_mod(index, (last + 1) * 2);
  return minimum(phase, last * 2 + 1 - phase);
}

Value pad_from_within(Value x, int64_t axis, const Size& low, const Size& high,
                      std::string_view mode) {
  if (low == 0 && high == 0) return x;
  return gather(x, {padded_positions(x.graph(), x.dim(axis), low, high, mode)}, axis, false);
}

Value pick_or_take(Value x, int64_t axis, Value indices, bool wrap) {
  // A view costs nothing, and keeps the contents of shapes known.
  if (const auto known = indices.rank() == 0 ? known_contents(indices) : std::nullopt) {
    const Size& index = known->front();
    const Size& dim = x.dim(axis);
    if (index.is_constant() && index.constant() > -kMaxSymbolValue) {
      const Size position = wrap && index.constant() < 0 ? index + dim : index;
      if (provably_nonnegative(position) && provably_lt(position, dim)) {
        return take(x, axis, position);
      }
    }
  }
  return pick(x, axis, indices, wrap);
}

Value gather_tuples(Value data, Value tuples, int64_t batch_axes, bool wrap) {
  const Values positions = tuple_positions(data, tuples, batch_axes);
  if (!positions.empty()) return gather(data, positions, 0, wrap);
  return gather(unsqueeze(data, {0}), {zero_for_each(tuples)}, 0, wrap);
}

Value scatter_combining(Value data, Value updates, const Values& positions, bool wrap,
                        std::optional<Op> combine, int64_t axis) {
  if (combine && data.dtype() == DType::boolean) {
    combine = combine == Op::add || combine == Op::max ? Op::bit_or : Op::bit_and;
  }
  if (combine != Op::add && combine != Op::mul) {
    return scatter(data, updates, positions, axis, wrap, combine);
  }
  return cast(scatter(widen(data), widen(updates), positions, axis, wrap, combine), data.dtype());
}

Value with_tuple_length(Value tuples, int64_t length) {
  return with_shape(tuples, joined(outer_shape(tuples), {length}));
}

Value scatter_tuples(Value data, Value tuples, int64_t rank_of_updates,
                     const std::function<Value(Value data, const Values& positions)>& write) {
  // The ranks tell the length of an index that the graph leaves open.
  const int64_t length = data.rank() + tuples.rank() - 1 - rank_of_updates;
  if (tuples.rank() > 0 && !tuples.dim(-1).is_constant() && length >= 0) {
    tuples = with_tuple_length(tuples, length);
  }
  const Values positions = tuple_positions(data, tuples, 0);
  if (!positions.empty()) return write(data, positions);
  const Value whole = unsqueeze(data, {0});
  return squeeze(write(whole, {zero_for_each(tuples)}), {0});
}

Value reverse_sequences(Value x, Value lengths, int64_t time_axis) {
  const int64_t batch_axis = 1 - time_axis;
  lengths = along_axis(with_shape(cast(lengths, DType::i64), {x.dim(batch_axis)}), batch_axis, 2);
  Values positions;
  for (const int64_t axis : {0, 1}) {
    positions.push_back(along_axis(count_to(x.graph(), x.dim(axis)), axis, 2));
  }
  Value& time = positions[time_axis];
  time = select(time < lengths, lengths - 1 - time, time);
  return gather(x, positions, 0, false);
}

Value diagonal_offset(Value x) { return index_along(x, -1) - index_along(x, -2); }

}  // namespace brz
