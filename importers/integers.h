// The elements of shape-like operands, each of which may be known at import or only at run time.
#pragma once

#include <optional>
#include <vector>

#include "importers/evaluator.h"
#include "ir/graph.h"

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

/// The elements of a small tensor of static shape, as scalars. It looks through concatenation and
/// views, so that one element being computed at run time does not hide the others.
Values elements_of(Value value);

/// Likewise for an integer tensor.
Integers integers_of(Value value, Evaluator& evaluator);

}  // namespace brz
