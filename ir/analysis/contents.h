// The elements of small integer tensors as symbolic sizes. Tracking them makes the shape arithmetic
// of exported models vanish.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace brz {

/// The elements of `value` in row-major order, if it is a `sizes` node or a small integer or bool
/// constant.
std::optional<Shape> known_contents(Value value);

/// The elements of the node's only result, if they follow from the known contents of its operands.
std::optional<Shape> infer_contents(const Node& node);

/// The one element that fills `value`, if it is a constant of one element or a view of one.
std::optional<Tensor> splat_value(Value value);
std::optional<double> splat_number(Value value);

}  // namespace brz
