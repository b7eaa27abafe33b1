// The tensors of a list, one for each item. An item that was never written is zeros.
#pragma once

#include "importers/common/flow/datum.h"

namespace brz::tf {

inline bool is_column(Datum::Kind kind) {
  return kind >= Datum::Kind::repeated && kind <= Datum::Kind::ragged;
}

/// Whether a datum or a form is a column of tensors, and not of the parts of other lists.
bool is_plain_column(const auto& tree) {
  return is_column(tree.kind) && tree.parts.front().kind == Datum::Kind::tensor;
}

/// Dense if the whole shape is known, and otherwise ragged.
Datum blank_column(Graph& graph, DType dtype, const PartialShape& items, const Size& count);

Datum column_of_rows(Value rows);

// `count` is the length of the list: a repeated column does not know it.
/// Not of a ragged column.
Datum to_dense(const Datum& column, const Size& count);
Datum to_ragged(const Datum& column, const Size& count);

PartialShape item_shape(const Datum& column);

/// With room for at least `count` items. A loop that grows its column does so in place.
Datum with_room(const Datum& column, const Size& count);
/// Without the items from `count` on, for which it must have room.
Datum truncated(const Datum& column, const Size& count);
Datum zeroed(const Datum& column, const Size& count);

// `position` is an i64 scalar, for which the column must have room.
Value read_item(const Datum& column, Value position);
/// With `adds`, the item is added to the one that is there.
Datum write_item(const Datum& column, const Size& count, Value position, Value item, bool adds);
/// The same for any number of items, of the shape that a dense column has.
Datum write_rows(const Datum& column, Value positions, Value items, bool adds);

/// The items at a vector of positions, or with a null one the first `count`, as rows. They are
/// required to share a shape; where none is written, its unknown sizes are those of `fallback`.
Value stack_items(const Datum& column, const Size& count, Value positions,
                  const PartialShape& fallback);

/// The first `count` items joined along their first axis, and the i64 size of each on that axis.
std::pair<Value, Value> concat_items(const Datum& column, const Size& count,
                                     const PartialShape& fallback);

/// The pieces of `x` along its first axis, of these i64 sizes.
Datum split_into_items(Value x, Value sizes);

/// The sum of the first `count` items of each.
Datum add_items(const Datum& a, const Datum& b, const Size& count);

}  // namespace brz::tf
