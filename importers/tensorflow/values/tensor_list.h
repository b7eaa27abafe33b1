// TensorFlow's lists, arrays and stacks, as values.
#pragma once

#include "importers/common/flow/datum.h"

namespace brz::tf {

/// What a node that reads a list says of its items, in case none is written.
struct ItemType {
  std::optional<DType> dtype;  // absent for variants and resources
  std::optional<PartialShape> shape;
};

class TensorList {
 public:
  /// Throws unless `datum` is a list.
  TensorList(Graph& graph, Datum datum);
  /// With `length` items that are not written yet. Those that will be must have the shape.
  static TensorList reserved(Graph& graph, const Size& length, std::optional<PartialShape> shape);
  static TensorList of_rows(Value rows);
  static TensorList of_pieces(Value x, Value sizes);

  const Datum& datum() const { return datum_; }
  /// An i64 scalar.
  Value length() const { return datum_.parts.front().tensor; }
  /// What is known of the shape of the items.
  std::optional<PartialShape> item_shape() const;

  // Positions are integers, and one that is out of range is an error.
  Datum get(Value position, const ItemType& type) const;
  void set(Value position, const Datum& item, bool adds = false);
  void set_rows(Value positions, Value rows, bool adds = false);
  void push(const Datum& item);
  Datum pop(const ItemType& type);

  void resize(Value length);
  /// Makes it long enough to have all these positions.
  void grow_to_hold(Value positions);

  /// Of all items, where `positions` is null.
  Value stack(Value positions, const ItemType& type) const;
  std::pair<Value, Value> concat(const ItemType& type) const;

 private:
  Datum& items() { return datum_.parts.back(); }
  const Datum& items() const { return datum_.parts.back(); }
  Size count() const;
  Value checked(Value positions) const;
  Datum with_declared_shape(const Datum& item) const;
  Datum plain_column(const ItemType& type) const;
  void set_length(Value length);

  Graph* graph_;
  Datum datum_;
};

// For gradients, of any datum. Those of lists and optionals are taken item by item.
Datum zeros_like(Graph& graph, const Datum& datum);
Datum sum_of(Graph& graph, const Datum& a, const Datum& b);

}  // namespace brz::tf
