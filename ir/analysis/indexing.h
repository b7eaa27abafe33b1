// Where the elements of a result come from, as symbolic indices.
#pragma once

#include "ir/graph.h"

namespace brz {

/// One position per axis.
using Index = std::vector<Size>;

/// The names of loop variables start with this, which keeps them apart from a graph's symbols.
inline constexpr std::string_view kIndexPrefix = "\x01";

/// A loop variable for each axis, named after `name`. An axis of size 1 gets the constant 0.
Index symbolic_index(const Shape& shape, std::string_view name);
/// The extent of such a variable.
Size extent_of(const Size& variable);

/// The row-major position of `index` in a tensor of this shape.
Size linearize(const Index& index, const Shape& shape);
Index delinearize(Size position, const Shape& shape);

/// The index in shape `to` of the element that has `index` in shape `from`.
Index reshape_index(const Index& index, const Shape& from, const Shape& to);

/// A slice's step, or 1 if it is never taken: such a step may be large enough to overflow.
int64_t slice_step(const Node& slice, size_t axis);

/// The element of its operand that a node with the `view` trait has at `index`.
Index operand_index(const Node& view, const Index& index);

/// An element of a value that is no view. In a kernel, that is one of the fusion's parameters.
struct Location {
  Value source;
  Size position;
  bool operator==(const Location&) const = default;
};

/// Follows views down to the value that they show.
Location locate(Value value, Index index);

/// The sizes that a `reduce` runs over, but for those of 1.
Shape row_extents(const Node& reduction);
/// The element of its operand that a `reduce` adds to its result at `index`, with one position in
/// `row` for each of its `row_extents`.
Index reduced_index(const Node& reduction, const Index& index, const Index& row);

/// The element of its data that a `gather` or `scatter` reaches at `index`, where its index
/// operands hold `picks`.
Index picked_index(const Node& node, const Index& index, const Index& picks);

/// Where a `pad` or `concat` has an operand's elements.
struct PartIndex {
  Index index;
  Shape conditions;  // the element is this operand's if none of these is negative
};
PartIndex part_index(const Node& node, size_t operand, const Index& index);

}  // namespace brz
