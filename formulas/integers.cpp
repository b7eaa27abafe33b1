#include "formulas/integers.h"

#include <algorithm>

namespace brz {

Value Integer::value(Graph& graph) const { return known ? size_value(graph, *known) : computed; }

Size Integer::size() const {
  if (!known) return to_size(computed);
  if (provably_lt(*known, 0)) fail_invalid("a size cannot be {}", *known);
  return *known;
}

Size Integer::signed_size() const {
  if (known) return *known;
  const Size positive = to_size(maximum(computed, 0));
  return positive - to_size(maximum(-computed, 0));
}

Integers to_integers(const Ints& values) {
  Integers integers;
  for (const int64_t value : values) integers.push_back({value, {}});
  return integers;
}

Shape to_sizes(const Integers& integers) {
  Shape sizes;
  for (const Integer& integer : integers) sizes.push_back(integer.size());
  return sizes;
}

Ints normalize_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  for (const int64_t axis : axes) {
    if (std::ranges::count(axes, axis) > 1) fail_invalid("axis {} is given twice", axis);
  }
  return axes;
}

Ints axes_between(int64_t first, int64_t end) {
  Ints axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

int64_t static_size(const Size& size, std::string_view role) {
  if (size.is_constant()) return size.constant();
  fail_unsupported("{} must be known at import, but is {}\n  fix that size, as with --dim NAME=N",
                   role, size);
}

}  // namespace brz
