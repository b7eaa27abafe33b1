#include "importers/tensorflow/values/columns.h"

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "ir/analysis/contents.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

Value first_part(const Datum& column) { return column.parts.front().tensor; }
Value layout_of(const Datum& ragged) { return ragged.parts.back().tensor; }

Value first_rows(Value rows, const Size& count) { return slice_axis(rows, 0, 0, count); }

Datum dense(Value rows, Value written) { return {Kind::dense, {rows, written}}; }

/// Of a dense column. Where nothing reads these flags, they are never computed.
Value written_flags(const Datum& column) { return column.parts.back().tensor; }

bool is_all(Value flags, bool value) {
  const std::optional<Tensor> splat = splat_value(flags);
  return splat && (splat->int_at(0) != 0) == value;
}

/// The tensor with a row for each item: the items themselves, or their layout.
Value item_rows(const Datum& column) {
  return column.kind == Kind::dense ? first_part(column) : layout_of(column);
}

Datum ragged(Value elements, Value layout, PartialShape items) {
  Datum column(Kind::ragged, {elements, layout});
  column.shape = std::move(items);
  return column;
}

/// With `change` applied to each part that has a row for each item.
Datum map_rows(Datum column, const std::function<Value(Value)>& change) {
  if (column.kind == Kind::dense) column.parts.front() = change(first_part(column));
  column.parts.back() = change(column.parts.back().tensor);
  return column;
}

/// Only a tensor of rank 1 or more is stored ragged, so a row of zeros stands for none.
Value is_written(Value layout) { return take(layout, layout.rank() - 1, kRankColumn) > 0; }

/// The sizes from `first` on that the written items among the rows of a layout share.
Shape shared_sizes(Value layout, const PartialShape& known, const PartialShape& fallback,
                   size_t first) {
  Graph& graph = layout.graph();
  const Value written = is_written(layout);
  Shape shape;
  for (size_t axis = first; axis < known.size(); ++axis) {
    if (known[axis]) {
      shape.push_back(*known[axis]);
      continue;
    }
    const Value sizes = take(layout, 1, kFirstSizeColumn + static_cast<int64_t>(axis));
    const Value largest = reduce(sizes, Op::max, {0});
    check(reduce(~written | equal(sizes, largest), Op::bit_and, {0}),
          fmt::format("the items of the list differ in the size of axis {}", axis));
    const Size otherwise = fallback.size() == known.size() ? fallback[axis].value_or(1) : 1;
    shape.push_back(
        to_size(select(reduce(written, Op::bit_or, {0}), largest, size_value(graph, otherwise))));
  }
  return shape;
}

/// The elements at these positions, or zero where `is_real` is false.
Value elements_at(Value elements, Value positions, Value is_real) {
  return pick(pad_axis(elements, 0, 0, 1, 0), 0, select(is_real, positions + 1, 0));
}

/// For each of `total` rows, which of the items of these sizes it is in.
Value item_of_each_row(Value ends, const Size& total) {
  Graph& graph = ends.graph();
  const Value marks = scatter(full(graph, {DType::i64, {total + 1}}, 0),
                              full(graph, ends.type(), 1), {ends}, 0, false, Op::add);
  return first_rows(scan(marks, Op::add, 0), total);
}

/// If the column was blank until one item was written, the scatter that did so.
const Node* as_single_write(const Datum& column) {
  if (column.kind != Kind::dense) return nullptr;
  const Node& flags = *written_flags(column).node;
  const bool is_single = flags.op == Op::scatter && is_all(flags.operands[0], false) &&
                         flags.operands[2].rank() == 0 && first_part(column).op() == Op::scatter;
  return is_single ? first_part(column).node : nullptr;
}

}  // namespace

Datum blank_column(Graph& graph, DType dtype, const PartialShape& items, const Size& count) {
  if (is_definite(items)) {
    return dense(full(graph, {dtype, joined({count}, definite(items, 0))}, 0),
                 full(graph, {DType::boolean, {count}}, 0));
  }
  return ragged(full(graph, {dtype, {0}}, 0),
                full(graph, {DType::i64, {count, kFirstSizeColumn + std::ssize(items)}}, 0), items);
}

Datum column_of_rows(Value rows) {
  return dense(rows, full(rows.graph(), {DType::boolean, {rows.dim(0)}}, 1));
}

Datum to_dense(const Datum& column, const Size& count) {
  if (column.kind == Kind::dense) return column;
  return column_of_rows(
      broadcast_to(first_part(column), joined({count}, first_part(column).shape())));
}

Datum to_ragged(const Datum& column, const Size& count) {
  if (column.kind == Kind::ragged) return column;
  const Datum stored = to_dense(column, count);
  const Value rows = first_part(stored);
  const List::Ragged parts = to_ragged(List{&rows.graph(), rows.dtype(), List::Stacked{rows}});
  const Value written = reshape(written_flags(stored), {rows.dim(0), 1});
  return ragged(parts.elements, select(written, parts.layout, 0), item_shape(column));
}

PartialShape item_shape(const Datum& column) {
  if (column.kind == Kind::ragged) return *column.shape;
  const Shape& shape = first_part(column).shape();
  return {shape.begin() + (column.kind == Kind::dense ? 1 : 0), shape.end()};
}

Datum with_room(const Datum& column, const Size& count) {
  if (column.kind == Kind::repeated) return column;
  return map_rows(column, [&](Value rows) {
    const Size missing = max(count - rows.dim(0), 0);
    if (missing == 0) return rows;
    return concat({rows, full(rows.graph(), {rows.dtype(), joined({missing}, row_shape(rows))}, 0)},
                  0);
  });
}

Datum truncated(const Datum& column, const Size& count) {
  if (column.kind == Kind::repeated) return to_dense(column, count);
  return map_rows(column, [&](Value rows) { return first_rows(rows, count); });
}

Datum zeroed(const Datum& column, const Size& count) {
  Datum zeros = truncated(column, count);
  zeros.parts.front() = full(first_part(zeros).graph(), first_part(zeros).type(), 0);
  return zeros;
}

Value read_item(const Datum& column, Value position) {
  if (column.kind == Kind::repeated) return first_part(column);
  const Value row = pick(item_rows(column), 0, position);
  return column.kind == Kind::dense ? row : unpack(first_part(column), row, *column.shape);
}

Datum write_rows(const Datum& column, Value positions, Value items, bool adds) {
  const Value rows = first_part(column);
  if (rows.dim(0) == 0) return column;  // any position has been refused, if this runs
  Value written = written_flags(column);
  if (!is_all(written, true)) {
    written = scatter(written, full(rows.graph(), {DType::boolean, positions.shape()}, 1),
                      {positions}, 0, false);
  }
  return dense(scatter(rows, with_shape(items, joined(positions.shape(), row_shape(rows))),
                       {positions}, 0, false, adds ? std::optional(Op::add) : std::nullopt),
               written);
}

Datum write_item(const Datum& column, const Size& count, Value position, Value item, bool adds) {
  Graph& graph = item.graph();
  const PartialShape shape(item.shape().begin(), item.shape().end());
  if (item.dtype() != first_part(column).dtype() || shape.size() != item_shape(column).size()) {
    fail_unsupported("a list of {} of rank {} cannot hold {}", first_part(column).dtype(),
                     item_shape(column).size(), item.type());
  }
  if (column.kind != Kind::ragged && (adds || item_shape(column) == shape)) {
    return write_rows(to_dense(column, count), position, item, adds);
  }
  Datum before = to_ragged(column, count);
  if (layout_of(before).dim(0) == 0) return before;
  if (adds) {
    item = branch(
        is_written(pick(layout_of(before), 0, position)),
        [&]() -> Values { return {item + with_shape(read_item(before, position), item.shape())}; },
        [&]() -> Values { return {item}; })[0];
  }
  const Value elements = first_part(before);
  const Value row = shape_value(graph, joined({elements.dim(0), item.rank()}, item.shape()));
  return ragged(concat({elements, flattened(item)}, 0),
                scatter(layout_of(before), row, {position}, 0, false),
                common_shapes({*before.shape, shape}).front());
}

Value stack_items(const Datum& column, const Size& count, Value positions,
                  const PartialShape& fallback) {
  Value rows = item_rows(truncated(column, count));
  if (positions) rows = pick(rows, 0, positions);
  if (column.kind != Kind::ragged) return rows;
  const Shape shape = shared_sizes(rows, *column.shape, fallback, 0);
  const Value starts = slice_axis(rows, 1, kOffsetColumn, 1);
  const Value elements =
      elements_at(first_part(column), starts + count_to(rows.graph(), element_count(shape)),
                  unsqueeze(is_written(rows), {1}));
  return reshape(elements, joined({rows.dim(0)}, shape));
}

std::pair<Value, Value> concat_items(const Datum& column, const Size& count,
                                     const PartialShape& fallback) {
  const Value rows = item_rows(truncated(column, count));
  Graph& graph = rows.graph();
  if (item_shape(column).empty()) fail_invalid("scalars cannot be concatenated");
  if (column.kind != Kind::ragged) {
    return {reshape(rows, joined({count * rows.dim(1)}, sub_shape(rows.shape(), 2, rows.rank()))),
            broadcast_to(size_value(graph, rows.dim(1)), {count})};
  }
  const Shape rest = shared_sizes(rows, *column.shape, fallback, 1);
  const Value sizes = take(rows, 1, kFirstSizeColumn);
  const Value ends = scan(sizes, Op::add, 0);
  const Size total = to_size(reduce(sizes, Op::add, {0}));
  const Value width = size_value(graph, element_count(rest));
  const Value shifts = take(rows, 1, kOffsetColumn) - (ends - sizes) * width;
  const Value starts =
      pick(shifts, 0, item_of_each_row(ends, total)) + count_to(graph, total) * width;
  const Value positions = unsqueeze(starts, {1}) + count_to(graph, element_count(rest));
  return {reshape(pick(first_part(column), 0, positions), joined({total}, rest)), sizes};
}

Datum split_into_items(Value x, Value sizes) {
  Graph& graph = x.graph();
  check(equal(reduce(sizes, Op::add, {0}), size_value(graph, x.dim(0))) &
            reduce(sizes >= 0, Op::bit_and, {0}),
        "the sizes of the parts do not add up to that of the axis");
  const Value starts =
      (scan(sizes, Op::add, 0) - sizes) * size_value(graph, element_count(row_shape(x)));
  Values columns = {starts, size_value(graph, x.rank()), sizes};
  for (const Size& size : row_shape(x)) columns.push_back(size_value(graph, size));
  for (Value& part : columns) part = unsqueeze(broadcast_to(part, sizes.shape()), {1});
  PartialShape items(x.shape().begin(), x.shape().end());
  items.front().reset();
  return ragged(flattened(x), concat(columns, 1), std::move(items));
}

Datum add_items(const Datum& a, const Datum& b, const Size& count) {
  const auto is_full = [](const Datum& column) {
    return column.kind == Kind::repeated ||
           (column.kind == Kind::dense && is_all(written_flags(column), true));
  };
  // Where they are written at different positions, their items need not have one shape.
  const bool share_a_shape = a.kind != Kind::ragged && b.kind != Kind::ragged &&
                             (item_shape(a) == item_shape(b) || is_full(a) || is_full(b));
  // The gradient of each read has one item, and adding all of them would take quadratic time.
  for (const auto& [whole, sparse] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (const Node* write = as_single_write(*sparse)) {
      return write_item(share_a_shape ? *whole : to_ragged(*whole, count), count,
                        write->operands[2], write->operands[1], /*adds=*/true);
    }
  }
  if (share_a_shape) {
    const Datum first = truncated(a, count);
    const Datum second = truncated(b, count);
    const Value sum = first_part(first) + with_shape(first_part(second), first_part(first).shape());
    if (is_full(a) || is_full(b)) return dense(sum, written_flags(is_full(a) ? first : second));
    return dense(sum, written_flags(first) | written_flags(second));
  }
  const Datum start = to_ragged(a, count);
  const Datum other = to_ragged(b, count);
  const PartialShape items = common_shapes({*start.shape, *other.shape}).front();
  const auto trip = [&](Value position, const Values& parts) {
    const auto add = [&]() -> Values {
      const Datum sum = write_item(ragged(parts[0], parts[1], items), count, position,
                                   read_item(other, position), /*adds=*/true);
      return {first_part(sum), layout_of(sum)};
    };
    return branch(is_written(pick(layout_of(other), 0, position)), add, [&] { return parts; });
  };
  const Values parts = counted_loop(first_part(start).graph(), count,
                                    {first_part(start), layout_of(start)}, false, trip);
  return ragged(parts[0], parts[1], items);
}

}  // namespace brz::tf
