#include "formulas/ragged/rows.h"

#include "formulas/formulas.h"
#include "formulas/reductions.h"

namespace brz {
namespace {

Value splits_of(Value lengths) {
  return pad_axis(scan(cast(flattened(lengths), DType::i64), Op::add, 0), 0, 0, 1, 0);
}

/// How often each number below `count` occurs.
Value occurrences(Value numbers, const Size& count) {
  Graph& graph = numbers.graph();
  const Value none = full(graph, {DType::i64, {count}}, 0);
  if (count == 0) return none;
  return scatter(none, full(graph, numbers.type(), 1), {numbers}, 0, false, Op::add);
}

}  // namespace

Rows Rows::of_lengths(Value lengths) {
  const Value splits = splits_of(lengths);
  return {splits, to_size(take(splits, 0, splits.dim(0) - 1), "items")};
}

Rows Rows::of_lengths(Value lengths, const Size& total) { return {splits_of(lengths), total}; }

Rows Rows::of_splits(Value splits, const Size& total) {
  Graph& graph = splits.graph();
  const std::string message = "the row splits must ascend from 0 to the number of values";
  if (splits.rank() != 1)
    fail_invalid("the row splits are {}, but must be a vector", splits.type());
  require_nonnegative(graph, splits.dim(0) - 1, message);
  const Rows rows = {cast(splits, DType::i64), total};
  check(all_of(rows.lengths() >= 0) & equal(take(rows.splits, 0, 0), 0) &
            equal(take(rows.splits, 0, rows.count()), size_value(graph, total)),
        message);
  return rows;
}

Rows Rows::of_numbers(Value numbers, const Size& count) {
  numbers = cast(numbers, DType::i64);
  check_all((numbers >= 0) & (numbers < size_value(numbers.graph(), count)),
            "the number of a row is out of range");
  return of_lengths(occurrences(numbers, count), element_count(numbers.shape()));
}

Value Rows::longest() const { return largest_of(lengths(), 0); }

Value Rows::row_of_each() const {
  return scan(slice_axis(occurrences(ends(), total + 1), 0, 0, total), Op::add, 0);
}

Value Rows::column_of_each() const { return count_to(splits.graph(), total) - spread(splits); }

Value Rows::spread(Value per_row) const { return pick(per_row, 0, row_of_each()); }

Value Rows::splits_after(Value per_item) const { return pick(splits_of(per_item), 0, splits); }

Value largest_of(Value x, int64_t least) {
  return maximum(reduce(x, Op::max, all_axes(x.rank())), least);
}

Value where_true(Value conditions) {
  Graph& graph = conditions.graph();
  const Rows kept = Rows::of_lengths(conditions);
  // The others go to one more place, which is cut off.
  const Value places = select(conditions, kept.starts(), size_value(graph, kept.total));
  const Value positions = scatter(full(graph, {DType::i64, {kept.total + 1}}, 0),
                                  count_to(graph, conditions.dim(0)), {places}, 0, false);
  return slice_axis(positions, 0, 0, kept.total);
}

Value sorting_order(Value x) { return top_k(x, 0, x.dim(0), /*smallest=*/true)[1]; }

Value side_by_side(Values columns) {
  for (Value& column : columns) column = unsqueeze(column, {1});
  return concat(columns, 1);
}

}  // namespace brz
