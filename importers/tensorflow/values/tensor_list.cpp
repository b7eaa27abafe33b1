#include "importers/tensorflow/values/tensor_list.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/loops.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/values/columns.h"
#include "ir/analysis/contents.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

bool is_unwritten(const Datum& items) {
  return items.kind == Kind::nothing || items.kind == Kind::blank;
}

/// `items` with each column of tensors replaced.
Datum map_columns(Datum items, const std::function<Datum(const Datum&)>& change) {
  if (is_plain_column(items)) return change(items);
  for (Datum& part : items.parts) part = map_columns(std::move(part), change);
  return items;
}

/// One write to a list of `count` items.
struct Write {
  Size count;
  Value position;
  bool adds = false;
  bool is_push = false;

  Datum tensor_into(const Datum& column, Value item) const {
    // What every trip of a loop pushes is held once, and sizes stay known to its gradient's loop.
    if (is_push && column.kind == Kind::nothing) return {Kind::repeated, {item}};
    if (const Value others =
            is_push && column.kind == Kind::repeated ? column.parts.front().tensor : Value()) {
      const std::optional<Shape> contents = known_contents(item);
      if (others == item ||
          (contents && others.type() == item.type() && known_contents(others) == contents))
        return column;
    }
    if (is_plain_column(column)) return write_item(column, count, position, item, adds);
    if (!is_unwritten(column)) fail_invalid("a list of variants cannot hold {}", item.type());
    const PartialShape shape(item.shape().begin(), item.shape().end());
    return write_item(blank_column(item.graph(), item.dtype(), shape, count), count, position, item,
                      /*adds=*/false);
  }

  /// An item that is a list or optional is written part by part.
  Datum into(const Datum& items, const Datum& item) const {
    if (item.kind == Kind::tensor) return tensor_into(items, item.tensor);
    if (is_unwritten(item)) return items;
    if (!is_unwritten(items) && (items.kind != item.kind || is_plain_column(items))) {
      fail_unsupported("a list holds {}, and then {}", describe(items.kind), describe(item.kind));
    }
    Datum result = item;
    result.parts.resize(std::max(item.parts.size(), items.parts.size()));
    if (items.shape && item.shape)
      result.shape = common_shapes({*items.shape, *item.shape}).front();
    const Datum unwritten(is_unwritten(items) ? items.kind : Kind::nothing, {});
    for (size_t i = 0; i < result.parts.size(); ++i) {
      result.parts[i] = into(i < items.parts.size() ? items.parts[i] : unwritten, result.parts[i]);
    }
    return result;
  }
};

/// What both say, where they agree on the rank.
std::optional<PartialShape> merged(std::optional<PartialShape> a,
                                   const std::optional<PartialShape>& b) {
  if (!a) return b;
  for (size_t axis = 0; b && b->size() == a->size() && axis < a->size(); ++axis) {
    if (!(*a)[axis]) (*a)[axis] = (*b)[axis];
  }
  return a;
}

}  // namespace

TensorList::TensorList(Graph& graph, Datum datum) : graph_(&graph), datum_(std::move(datum)) {
  if (is_unwritten(datum_)) *this = reserved(graph, 0, {});
  if (datum_.kind != Kind::list)
    fail_invalid("it takes a list, but gets {}", describe(datum_.kind));
}

TensorList TensorList::reserved(Graph& graph, const Size& length,
                                std::optional<PartialShape> shape) {
  Datum list(Kind::list,
             {size_value(graph, length), Datum(length == 0 ? Kind::nothing : Kind::blank, {})});
  list.shape = std::move(shape);
  return {graph, std::move(list)};
}

TensorList TensorList::of_rows(Value rows) {
  Graph& graph = rows.graph();
  return {graph, {Kind::list, {size_value(graph, rows.dim(0)), column_of_rows(rows)}}};
}

TensorList TensorList::of_pieces(Value x, Value sizes) {
  Graph& graph = x.graph();
  return {graph, {Kind::list, {size_value(graph, sizes.dim(0)), split_into_items(x, sizes)}}};
}

std::optional<PartialShape> TensorList::item_shape() const {
  if (!is_plain_column(items())) return datum_.shape;
  return merged(tf::item_shape(items()), datum_.shape);
}

Size TensorList::count() const { return to_size(length(), "length"); }

Value TensorList::checked(Value positions) const {
  positions = cast(positions, DType::i64);
  // Where the column has no spare room, reading or writing it checks the position.
  const bool is_stored = is_plain_column(items()) && items().kind != Kind::repeated;
  const Size room =
      is_stored ? items().parts[items().kind == Kind::dense ? 0 : 1].tensor.dim(0) : 0;
  const bool is_tight = room != 0 && known_contents(length()) == Shape{room};
  if (is_tight) return positions;
  check(all_of((positions >= 0) & (positions < length())),
        "the position is out of range for the list");
  return positions;
}

Datum TensorList::with_declared_shape(const Datum& item) const {
  if (!item.tensor || !datum_.shape) return item;
  const Shape& given = item.tensor.shape();
  if (given.size() != datum_.shape->size()) {
    fail_invalid("the list takes tensors of rank {}, not {}", datum_.shape->size(),
                 item.tensor.type());
  }
  return with_shape(item.tensor,
                    definite(*merged(datum_.shape, PartialShape(given.begin(), given.end())), 0));
}

Datum TensorList::plain_column(const ItemType& type) const {
  if (is_plain_column(items())) return items();
  if (!is_unwritten(items()) || !type.dtype)
    fail_unsupported("the items of the list must be tensors");
  const Shape shape = definite(merged(datum_.shape, type.shape).value_or(PartialShape()), 1);
  return blank_column(*graph_, *type.dtype, {shape.begin(), shape.end()}, count());
}

Datum TensorList::get(Value position, const ItemType& type) const {
  position = checked(reshape(position, {}));
  if (!is_unwritten(items())) {
    return map_columns(items(), [&](const Datum& column) { return read_item(column, position); });
  }
  if (!type.dtype) return {};
  const PartialShape shape = merged(datum_.shape, type.shape).value_or(PartialShape());
  return full(*graph_, {*type.dtype, definite(shape, 1)}, 0);
}

void TensorList::set(Value position, const Datum& item, bool adds) {
  const Write write{count(), checked(reshape(position, {})), adds};
  items() = write.into(items(), with_declared_shape(item));
}

void TensorList::set_rows(Value positions, Value rows, bool adds) {
  rows = with_shape(rows, joined(positions.shape(), row_shape(rows)));
  const PartialShape shape(rows.shape().begin() + 1, rows.shape().end());
  const Size size = count();
  const bool are_first = positions.op() == Op::iota;
  if (are_first && (is_unwritten(items()) || (positions.dim(0) == size && !adds))) {
    require_nonnegative(*graph_, size - rows.dim(0), "there are more rows than the list has items");
    items() = with_room(column_of_rows(rows), size);
    return;
  }
  positions = checked(positions);
  const Datum column = plain_column({rows.dtype(), shape});
  if (column.kind != Kind::ragged && (adds || tf::item_shape(column) == shape)) {
    items() = write_rows(to_dense(column, size), positions, rows, adds);
    return;
  }
  Datum current = to_ragged(column, size);
  current.shape = common_shapes({*current.shape, shape}).front();
  const auto trip = [&](Value row, const Values& parts) -> Values {
    current.parts.assign(parts.begin(), parts.end());
    const Datum next = write_item(current, size, pick(positions, 0, row), pick(rows, 0, row), adds);
    return {next.parts[0].tensor, next.parts[1].tensor};
  };
  const Values parts = counted_loop(
      *graph_, rows.dim(0), {current.parts[0].tensor, current.parts[1].tensor}, false, trip);
  current.parts.assign(parts.begin(), parts.end());
  items() = std::move(current);
}

void TensorList::set_length(Value length) {
  datum_.parts.front() = length;
  const Size size = count();
  items() = map_columns(items(), [&](const Datum& column) { return with_room(column, size); });
}

void TensorList::push(const Datum& item) {
  const Value position = length();
  set_length(position + 1);
  items() = Write{count(), position, false, true}.into(items(), with_declared_shape(item));
}

Datum TensorList::pop(const ItemType& type) {
  const Value last = length() - 1;
  Datum item = get(last, type);
  datum_.parts.front() = maximum(last, 0);
  return item;
}

void TensorList::resize(Value length) {
  length = cast(reshape(length, {}), DType::i64);
  // What was popped must not come back.
  const Size kept = to_size(minimum(length, this->length()));
  items() = map_columns(items(), [&](const Datum& column) { return truncated(column, kept); });
  if (items().kind == Kind::nothing) items().kind = Kind::blank;
  set_length(length);
}

void TensorList::grow_to_hold(Value positions) {
  if (items().kind == Kind::nothing) items().kind = Kind::blank;
  const Size before = count();
  items() = map_columns(items(), [&](const Datum& column) {
    return column.kind == Kind::repeated ? to_dense(column, before) : column;
  });
  const Value needed =
      positions.op() == Op::iota
          ? size_value(*graph_, positions.dim(0))
          : reduce(cast(positions, DType::i64), Op::max, all_axes(positions.rank())) + 1;
  set_length(maximum(length(), needed));
}

Value TensorList::stack(Value positions, const ItemType& type) const {
  const Size size = count();
  const bool are_all = !positions || (positions.op() == Op::iota && positions.dim(0) == size);
  return stack_items(plain_column(type), size, are_all ? Value() : checked(positions),
                     merged(datum_.shape, type.shape).value_or(PartialShape()));
}

std::pair<Value, Value> TensorList::concat(const ItemType& type) const {
  // An item that is not written adds no rows, unless their number is declared.
  PartialShape shape = merged(datum_.shape, type.shape).value_or(PartialShape(1));
  if (!shape.empty() && !shape.front()) shape.front() = 0;
  return concat_items(plain_column({type.dtype, shape}), count(), shape);
}

Datum zeros_like(Graph& graph, const Datum& datum) {
  if (datum.tensor) return full(graph, datum.tensor.type(), 0);
  Datum zeros = datum;
  if (datum.kind == Kind::optional || datum.kind == Kind::choice) {
    for (size_t i = 1; i < zeros.parts.size(); ++i)
      zeros.parts[i] = zeros_like(graph, datum.parts[i]);
  } else if (datum.kind == Kind::list && is_plain_column(datum.parts.back())) {
    zeros.parts.back() = zeroed(datum.parts.back(), to_size(datum.parts.front().tensor));
  } else if (datum.kind == Kind::list && !is_unwritten(datum.parts.back())) {
    zeros.parts.back() = Datum(Kind::blank, {});
  }
  return zeros;
}

Datum sum_of(Graph& graph, const Datum& a, const Datum& b) {
  if (is_unwritten(a) || is_unwritten(b)) return is_unwritten(a) ? b : a;
  if (a.kind != b.kind)
    fail_unsupported("cannot add {} and {}", describe(a.kind), describe(b.kind));
  if (a.tensor) return a.tensor + b.tensor;
  Datum sum = a;
  if (a.kind == Kind::optional || a.kind == Kind::choice) {
    sum.parts.resize(std::max(a.parts.size(), b.parts.size()));
    for (size_t i = 1; i < b.parts.size(); ++i)
      sum.parts[i] = sum_of(graph, sum.parts[i], b.parts[i]);
    return sum;
  }
  const Value length = TensorList(graph, a).length();
  const Datum& first = a.parts.back();
  const Datum& second = b.parts.back();
  if (is_unwritten(first) || is_unwritten(second)) return is_unwritten(first) ? b : a;
  if (!is_plain_column(first) || !is_plain_column(second)) {
    fail_unsupported("lists of lists cannot be added");
  }
  sum.parts.back() = add_items(first, second, to_size(length));
  return sum;
}

}  // namespace brz::tf
