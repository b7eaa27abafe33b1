// Lists of tensors, made of plain tensors, so that whatever uses them compiles.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "formulas/integers.h"

namespace brz {

/// A rank, and those sizes that are known.
using PartialShape = std::vector<std::optional<Size>>;

bool is_definite(const PartialShape& shape);
/// With `unknown` for each size that is not known.
Shape definite(const PartialShape& shape, const Size& unknown);

/// Tensors of one element type, in the form that says most about them. Appending to a stacked or
/// ragged list is a `concat` on axis 0, which loops do in place.
struct List {
  /// The length is known, so the list leaves no trace in the graph.
  struct Separate {
    Values tensors;
  };
  /// The pieces of a tensor that has not been cut yet. The last may be shorter.
  struct Pieces {
    Value whole;
    int64_t axis;
    Size size;
    bool keeps_axis;  // false only if `size` is 1
  };
  /// The tensors provably share a shape.
  struct Stacked {
    Value rows;
  };
  /// Anything else, in the form that ir/model/role.h gives for a graph's inputs and outputs.
  struct Ragged {
    Value elements;
    Value layout;
    std::vector<PartialShape> shapes;  // one for each rank that may occur, ascending
  };

  Graph* graph;
  DType dtype;  // a list that is known to be empty takes on that of its first tensor
  std::variant<Separate, Pieces, Stacked, Ragged> storage;

  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&storage);
  }
};

List make_list(Graph& graph, DType dtype, Values tensors);
/// `x` in pieces of one size along an axis, which counts from the front.
List split_evenly(Value x, int64_t axis, const Size& size);
List unstack(Value x, int64_t axis);
/// `x` in pieces of these sizes, which must add up. The second form takes an i64 vector.
List split_by_sizes(Value x, int64_t axis, const Shape& sizes);
List split_by_sizes(Value x, int64_t axis, Value sizes);

Size length(const List& list);

// A negative position counts from the end. One that is out of range is an error.
Value item_at(const List& list, const Integer& position);
List inserted(const List& list, const Integer& position, Value tensor);
List appended(const List& list, Value tensor);
List erased(const List& list, const Integer& position);

/// The tensors joined along one of their axes, or along a new one.
Value concatenated(const List& list, int64_t axis, bool new_axis);

/// The same list in any form but pieces.
List cut(const List& list);

/// One shape for each rank among `shapes`, ascending, with the sizes on which they agree.
std::vector<PartialShape> common_shapes(const std::vector<PartialShape>& shapes);
/// Of a list that is `cut`: a shape for each separate tensor, for the rows, or for each rank.
std::vector<PartialShape> item_shapes(const List& list);

/// The rows of a list that is stacked, or whose separate tensors share a shape.
Value to_rows(const List& list);
/// The layout has room for all the list's ranks, and for `min_rank`.
List::Ragged to_ragged(const List& list, int64_t min_rank = 0);
/// The tensor that one row of a ragged list's layout describes.
Value unpack(Value elements, Value layout_row, const PartialShape& shape);

}  // namespace brz
