// The integers that shape an op: axes, and sizes or positions that may be known only at run time.
#pragma once

#include "ir/builder.h"

namespace brz {

struct Integer {
  std::optional<Size> known;
  Value computed;  // an i64 scalar, where it is not known

  bool is(int64_t value) const { return known == Size(value); }
  Value value(Graph& graph) const;
  /// It is an error at run time if it is negative.
  Size size() const;
  Size signed_size() const;
};

using Integers = std::vector<Integer>;

Integers to_integers(const Ints& values);
Shape to_sizes(const Integers& integers);

/// Each counted from the front. Throws if one is out of range or repeated.
Ints normalize_axes(Ints axes, int64_t rank);

/// `first`, `first + 1`, ..., `end - 1`.
Ints axes_between(int64_t first, int64_t end);

/// The value of a size that an op needs at import.
int64_t static_size(const Size& size, std::string_view role);

}  // namespace brz
