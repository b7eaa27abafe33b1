#include "formulas/experts.h"

#include "formulas/formulas.h"

namespace brz {
namespace {

/// For each row of `flags`, the positions that are set, and then filling.
Value positions_of(Value flags) {
  Graph& graph = flags.graph();
  const Size& length = flags.dim(1);
  const Value place = scan(cast(flags, DType::i64), Op::add, 1) - 1;
  // The others all go to one place past the end.
  return scatter(full(graph, {DType::i64, {flags.dim(0), length + 1}}, 0),
                 iota(graph, {DType::i64, flags.shape()}, 1),
                 {index_along(flags, 0), select(flags, place, size_value(graph, length))}, 0,
                 false);
}

}  // namespace

Value among_highest(Value scores, int64_t count) {
  const Value ordered = select(is_nan(scores), kInfinity, scores);
  const Value own = unsqueeze(ordered, {2});
  const Value other = unsqueeze(ordered, {1});
  const Value is_earlier = index_along(other, 2) < index_along(own, 1);
  const Value is_ahead = (other > own) | (equal(other, own) & is_earlier);
  return reduce(cast(is_ahead, DType::i32), Op::add, {2}) < count;
}

Value mix_experts(Value x, Value chosen, Value shares, const Expert& expert) {
  Graph& graph = x.graph();
  const Value rows_by_expert = positions_of(move_axis(chosen, 1, 0));
  const Value counts = reduce(cast(chosen, DType::i64), Op::add, {0});
  const Value busy = take(positions_of(unsqueeze(counts > 0, {0})), 0, 0);
  const Value busy_count = reduce(cast(counts > 0, DType::i64), Op::add, {0});
  const Values initial = {scalar(graph, DType::i64, 0), full(graph, x.type(), 0)};
  return loop(busy_count > 0, initial, [&](const Values& carried) {
    const Size number = to_size(gather(busy, {carried[0]}, 0, false), "expert");
    const Size count = to_size(take(counts, 0, number), "rows");
    const Value rows = slice_axis(take(rows_by_expert, 0, number), 0, 0, count);
    const Value share = gather(take(shares, 1, number), {rows}, 0, false);
    const Value made = with_shape(expert(gather(x, {rows}, 0, false), number), {count, x.dim(1)});
    const Value done = carried[0] + 1;
    return Values{done < busy_count, done,
                  scatter(carried[1], made * unsqueeze(share, {1}), {rows}, 0, false, Op::add)};
  })[1];
}

}  // namespace brz
