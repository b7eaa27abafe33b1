#include "formulas/lists.h"

#include <algorithm>
#include <functional>
#include <map>

#include "formulas/formulas.h"
#include "formulas/loops.h"

namespace brz {
namespace {

/// More pieces than this are not worth a node each.
constexpr int64_t kMaxSeparatePieces = 64;

bool share_a_shape(const Values& tensors) {
  return std::ranges::all_of(tensors, [&](Value x) { return x.shape() == tensors[0].shape(); });
}

bool is_known_empty(const List& list) {
  const auto* separate = list.as<List::Separate>();
  return separate != nullptr && separate->tensors.empty();
}

int64_t highest_rank(const std::vector<PartialShape>& shapes) {
  return shapes.empty() ? 0 : std::ssize(shapes.back());
}

const PartialShape& only_shape(const List::Ragged& ragged) {
  if (ragged.shapes.size() == 1) return ragged.shapes.front();
  fail_unsupported("the sequence may hold tensors of rank {}, but what is taken out needs one rank",
                   join(ragged.shapes, " or ",
                        [](const PartialShape& shape) { return std::to_string(shape.size()); }));
}

Shape layout_row(const Size& offset, const Shape& shape, int64_t room) {
  Shape row = joined({offset, std::ssize(shape)}, shape);
  row.resize(kFirstSizeColumn + room);
  return row;
}

/// The position from the front, which is required to be from 0 to `last`.
Size resolve(const List& list, const Integer& position, const Size& last) {
  Graph& graph = *list.graph;
  const Size count = length(list);
  const std::string message = fmt::format(
      "the position{} is out of range for {}",
      position.known && position.known->is_constant() ? fmt::format(" {}", *position.known) : "",
      count.is_constant() ? fmt::format("a sequence of length {}", count) : "the sequence");
  if (position.known) {
    const Size front = *position.known + count * min(max(-*position.known, 0), 1);
    require_nonnegative(graph, min(front, last - front), message);
    return front;
  }
  const Value given = position.computed;
  const Value front = select(given < 0, given + size_value(graph, count), given);
  check((front >= 0) & (front <= size_value(graph, last)), message);
  return to_size(clamp(front, 0, size_value(graph, max(last, 0))), "position");
}

/// `x` at a position of an axis that is as long as the list.
Value select_along(const List& list, Value x, int64_t axis, const Integer& position) {
  if (position.known) return take(x, axis, resolve(list, position, length(list) - 1));
  return pick(x, axis, position.computed, /*wrap=*/true);
}

/// `rows` with `removed` of them, from `position` on, replaced by `added`.
Value spliced(Value rows, const Size& position, int64_t removed, Values added) {
  const Size rest = position + removed;
  if (position != 0 || rows.dim(0) == 0)
    added.insert(added.begin(), slice_axis(rows, 0, 0, position));
  if (rest != rows.dim(0) || added.empty()) {
    added.push_back(slice_axis(rows, 0, rest, rows.dim(0) - rest));
  }
  return concat(std::move(added), 0);
}

Value piece_at(const List::Pieces& pieces, const Size& position) {
  const auto& [whole, axis, size, keeps_axis] = pieces;
  if (!keeps_axis) return take(whole, axis, position);
  const Size start = position * size;
  const bool are_equal = mod(whole.dim(axis), size) == 0;
  return slice_axis(whole, axis, start, are_equal ? size : min(size, whole.dim(axis) - start));
}

/// A ragged list of `count` slices of `x` in a row. `size_of` gets the slice's number and start.
List cut_in_loop(Value x, int64_t axis, const Size& count,
                 const std::function<Value(Value, Value)>& size_of) {
  Graph& graph = x.graph();
  PartialShape shape(x.shape().begin(), x.shape().end());
  shape[axis].reset();
  const auto list_of = [&](const Values& parts) {
    return List{&graph, x.dtype(), List::Ragged{parts[0], parts[1], {shape}}};
  };
  const auto trip = [&](Value number, const Values& states) -> Values {
    const Value start = states[2];
    const Value size = size_of(number, start);
    const Size first = to_size(start);
    const List::Ragged longer =
        to_ragged(appended(list_of(states), slice_axis(x, axis, first, to_size(size))));
    return {longer.elements, longer.layout, start + size};
  };
  const List::Ragged none = to_ragged(make_list(graph, x.dtype(), {}), x.rank());
  return list_of(
      counted_loop(graph, count, {none.elements, none.layout, size_value(graph, 0)}, false, trip));
}

/// The list as stacked or ragged, so that a position may be computed at run time.
List packed(const List& list) {
  const auto* separate = list.as<List::Separate>();
  if (separate == nullptr) return list;
  if (share_a_shape(separate->tensors))
    return {list.graph, list.dtype, List::Stacked{to_rows(list)}};
  return {list.graph, list.dtype, to_ragged(list)};
}

Value concatenated_in_loop(const List& list, int64_t axis, bool new_axis) {
  Graph& graph = *list.graph;
  require_nonnegative(graph, length(list) - 1, "the sequence is empty");
  const auto block = [&](const Integer& position) {
    const Value item = item_at(list, position);
    return new_axis ? unsqueeze(item, {0}) : move_axis(item, axis, 0);
  };
  const Shape row = row_shape(block({0, {}}));
  const auto trip = [&](Value number, const Values& states) -> Values {
    const Value next = block({std::nullopt, number});
    for (int64_t i = 1; i < next.rank(); ++i) {
      require_equal(graph, next.dim(i), row[i - 1], "the tensors of the sequence differ in shape");
    }
    return {concat({states[0], reshape(next, joined({next.dim(0)}, row))}, 0)};
  };
  const Value none = full(graph, {list.dtype, joined({0}, row)}, 0);
  return move_axis(counted_loop(graph, length(list), {none}, false, trip).front(), 0, axis);
}

}  // namespace

bool is_definite(const PartialShape& shape) {
  return std::ranges::all_of(shape, [](const auto& size) { return size.has_value(); });
}

Shape definite(const PartialShape& shape, const Size& unknown) {
  Shape sizes;
  for (const std::optional<Size>& size : shape) sizes.push_back(size.value_or(unknown));
  return sizes;
}

List make_list(Graph& graph, DType dtype, Values tensors) {
  for (const Value tensor : tensors) {
    if (tensor.dtype() == dtype) continue;
    fail_invalid("a sequence of {} cannot hold {}", dtype, tensor.type());
  }
  return {&graph, dtype, List::Separate{std::move(tensors)}};
}

List split_evenly(Value x, int64_t axis, const Size& size) {
  // A size that is computed from the axis is 0 where that is empty.
  require_nonnegative(x.graph(), size - min(x.dim(axis), 1), "the pieces cannot have size 0");
  return {&x.graph(), x.dtype(), List::Pieces{x, axis, max(size, 1), true}};
}

List unstack(Value x, int64_t axis) {
  return {&x.graph(), x.dtype(), List::Pieces{x, axis, 1, false}};
}

List split_by_sizes(Value x, int64_t axis, const Shape& sizes) {
  return make_list(x.graph(), x.dtype(), cut_into(x, axis, sizes));
}

List split_by_sizes(Value x, int64_t axis, Value sizes) {
  check(equal(reduce(sizes, Op::add, {0}), size_value(x.graph(), x.dim(axis))),
        "the sizes of the parts do not add up to that of the axis");
  return cut_in_loop(x, axis, sizes.dim(0),
                     [&](Value number, Value /*start*/) { return pick(sizes, 0, number); });
}

Size length(const List& list) {
  if (const auto* separate = list.as<List::Separate>()) return std::ssize(separate->tensors);
  if (const auto* stacked = list.as<List::Stacked>()) return stacked->rows.dim(0);
  if (const auto* ragged = list.as<List::Ragged>()) return ragged->layout.dim(0);
  const auto& pieces = std::get<List::Pieces>(list.storage);
  return ceil_div(pieces.whole.dim(pieces.axis), pieces.size);
}

Value item_at(const List& list, const Integer& position) {
  if (const auto* stacked = list.as<List::Stacked>()) {
    return select_along(list, stacked->rows, 0, position);
  }
  if (const auto* ragged = list.as<List::Ragged>()) {
    return unpack(ragged->elements, select_along(list, ragged->layout, 0, position),
                  only_shape(*ragged));
  }
  if (const auto* pieces = list.as<List::Pieces>()) {
    if (pieces->size != 1) return piece_at(*pieces, resolve(list, position, length(list) - 1));
    const Value piece = select_along(list, pieces->whole, pieces->axis, position);
    return pieces->keeps_axis ? unsqueeze(piece, {pieces->axis}) : piece;
  }
  if (is_known_empty(list)) fail_invalid("the sequence is empty");
  if (!position.known || !position.known->is_constant()) return item_at(packed(list), position);
  return std::get<List::Separate>(list.storage)
      .tensors[resolve(list, position, length(list) - 1).constant()];
}

List inserted(const List& list, const Integer& position, Value tensor) {
  if (list.as<List::Pieces>() != nullptr) return inserted(cut(list), position, tensor);
  Graph& graph = *list.graph;
  const Size place = resolve(list, position, length(list));
  if (is_known_empty(list)) return make_list(graph, tensor.dtype(), {tensor});
  const List alone = make_list(graph, list.dtype, {tensor});
  if (const auto* separate = list.as<List::Separate>();
      separate != nullptr && place.is_constant()) {
    Values tensors = separate->tensors;
    tensors.insert(tensors.begin() + place.constant(), tensor);
    return make_list(graph, list.dtype, std::move(tensors));
  }
  const List before = packed(list);
  const auto* stacked = before.as<List::Stacked>();
  if (stacked != nullptr && row_shape(stacked->rows) == tensor.shape()) {
    return {&graph, list.dtype, List::Stacked{spliced(stacked->rows, place, 0, {to_rows(alone)})}};
  }
  auto [elements, layout, shapes] = to_ragged(before, tensor.rank());
  const Shape row =
      layout_row(elements.dim(0), tensor.shape(), layout.dim(1).constant() - kFirstSizeColumn);
  shapes.push_back(item_shapes(alone).front());
  return {&graph, list.dtype,
          List::Ragged{concat({elements, flattened(tensor)}, 0),
                       spliced(layout, place, 0, {unsqueeze(shape_value(graph, row), {0})}),
                       common_shapes(shapes)}};
}

List appended(const List& list, Value tensor) {
  const List whole = cut(list);
  return inserted(whole, {length(whole), {}}, tensor);
}

List erased(const List& list, const Integer& position) {
  if (is_known_empty(list)) fail_invalid("the sequence is empty");
  List rest = cut(list);
  const Size place = resolve(rest, position, length(rest) - 1);
  if (!place.is_constant()) rest = packed(rest);
  if (auto* separate = std::get_if<List::Separate>(&rest.storage)) {
    separate->tensors.erase(separate->tensors.begin() + place.constant());
  } else if (auto* stacked = std::get_if<List::Stacked>(&rest.storage)) {
    stacked->rows = spliced(stacked->rows, place, 1, {});
  } else {
    // Its elements stay where they are, unused.
    Value& layout = std::get<List::Ragged>(rest.storage).layout;
    layout = spliced(layout, place, 1, {});
  }
  return rest;
}

Value concatenated(const List& list, int64_t axis, bool new_axis) {
  if (list.as<List::Pieces>() != nullptr) return concatenated(cut(list), axis, new_axis);
  if (const auto* ragged = list.as<List::Ragged>()) {
    const int64_t rank = std::ssize(only_shape(*ragged)) + (new_axis ? 1 : 0);
    return concatenated_in_loop(list, normalize_axis(axis, rank), new_axis);
  }
  if (const auto* stacked = list.as<List::Stacked>()) {
    if (new_axis) return move_axis(stacked->rows, 0, axis);
    Shape shape = row_shape(stacked->rows);
    axis = normalize_axis(axis, std::ssize(shape));
    shape[axis] *= length(list);
    return reshape(move_axis(stacked->rows, 0, axis), shape);
  }
  if (is_known_empty(list)) fail_invalid("the sequence is empty");
  Values parts = std::get<List::Separate>(list.storage).tensors;
  for (Value& part : parts) part = new_axis ? unsqueeze(part, {axis}) : part;
  return concat(std::move(parts), axis);
}

List cut(const List& list) {
  const auto* pieces = list.as<List::Pieces>();
  if (pieces == nullptr) return list;
  Graph& graph = *list.graph;
  const Value whole = pieces->whole;
  const int64_t axis = pieces->axis;
  const Size count = length(list);
  if (count.is_constant() && count != 0 && count.constant() <= kMaxSeparatePieces) {
    Values tensors;
    for (int64_t i = 0; i < count.constant(); ++i) tensors.push_back(piece_at(*pieces, i));
    return make_list(graph, list.dtype, std::move(tensors));
  }
  if (mod(whole.dim(axis), pieces->size) != 0) {
    return cut_in_loop(whole, axis, count, [&](Value /*number*/, Value start) {
      return minimum(size_value(graph, pieces->size), size_value(graph, whole.dim(axis)) - start);
    });
  }
  Shape shape = whole.shape();
  shape[axis] = floor_div(whole.dim(axis), pieces->size);
  if (pieces->keeps_axis) shape.insert(shape.begin() + axis + 1, pieces->size);
  return {&graph, list.dtype, List::Stacked{move_axis(reshape(whole, shape), axis, 0)}};
}

std::vector<PartialShape> common_shapes(const std::vector<PartialShape>& shapes) {
  std::map<size_t, PartialShape> by_rank;
  for (const PartialShape& shape : shapes) {
    PartialShape& common = by_rank.try_emplace(shape.size(), shape).first->second;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (common[axis] != shape[axis]) common[axis].reset();
    }
  }
  std::vector<PartialShape> ascending;
  for (auto& entry : by_rank) ascending.push_back(std::move(entry.second));
  return ascending;
}

std::vector<PartialShape> item_shapes(const List& list) {
  if (const auto* ragged = list.as<List::Ragged>()) return ragged->shapes;
  if (const auto* stacked = list.as<List::Stacked>()) {
    return {PartialShape(stacked->rows.shape().begin() + 1, stacked->rows.shape().end())};
  }
  std::vector<PartialShape> shapes;
  for (const Value tensor : std::get<List::Separate>(list.storage).tensors) {
    shapes.emplace_back(tensor.shape().begin(), tensor.shape().end());
  }
  return shapes;
}

Value to_rows(const List& list) {
  const auto* stacked = list.as<List::Stacked>();
  return stacked != nullptr ? stacked->rows : concatenated(list, 0, /*new_axis=*/true);
}

List::Ragged to_ragged(const List& list, int64_t min_rank) {
  if (list.as<List::Pieces>() != nullptr) return to_ragged(cut(list), min_rank);
  Graph& graph = *list.graph;
  std::vector<PartialShape> shapes = common_shapes(item_shapes(list));
  const int64_t room = std::max(min_rank, highest_rank(shapes));
  const int64_t columns = kFirstSizeColumn + room;
  if (const auto* ragged = list.as<List::Ragged>()) {
    const Size missing = max(columns - ragged->layout.dim(1), 0);
    return {ragged->elements, pad(ragged->layout, 0, {0, 0}, {0, missing}), std::move(shapes)};
  }
  if (const auto* stacked = list.as<List::Stacked>()) {
    const Shape shape = row_shape(stacked->rows);
    Shape step(columns);
    step[kOffsetColumn] = element_count(shape);
    const Value numbers = iota(graph, {DType::i64, {length(list), columns}}, 0);
    return {flattened(stacked->rows),
            numbers * shape_value(graph, step) + shape_value(graph, layout_row(0, shape, room)),
            std::move(shapes)};
  }
  Values parts;
  Shape table;
  Size offset = 0;
  for (const Value tensor : std::get<List::Separate>(list.storage).tensors) {
    parts.push_back(flattened(tensor));
    table = joined(std::move(table), layout_row(offset, tensor.shape(), room));
    offset += parts.back().dim(0);
  }
  return {parts.empty() ? constant(graph, Tensor::allocate(list.dtype, {0})) : concat(parts, 0),
          sizes(graph, {DType::i64, {length(list), columns}}, table), std::move(shapes)};
}

Value unpack(Value elements, Value layout_row, const PartialShape& shape) {
  Shape sizes;
  for (const std::optional<Size>& size : shape) {
    const int64_t column = kFirstSizeColumn + std::ssize(sizes);
    sizes.push_back(size ? *size : to_size(take(layout_row, 0, column)));
  }
  const Size offset = to_size(take(layout_row, 0, kOffsetColumn), "offset");
  return reshape(slice_axis(elements, 0, offset, element_count(sizes)), sizes);
}

}  // namespace brz
