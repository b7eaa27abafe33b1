// The layout of a product's right operand: panels as wide as the register tile.
#pragma once

#include "ir/graph.h"

namespace brz {

/// `x` with zeros at the end of an axis, up to a multiple.
Value padded_axis(Value x, int64_t axis, int64_t multiple);

/// `[..., panel, row, column]`, filled up with zeros. Each `interleaved` rows count as one, in
/// which the elements of a column lie side by side.
Value stored_panels(Value matrices, int64_t width, int64_t interleaved = 1);

/// `matrices`, as a view of their panels.
Value in_panels(Value matrices, int64_t width, int64_t interleaved = 1);

/// A convolution's weights, as a view of each group's panels.
Value in_panels(const Node& conv, Value weights, int64_t width, int64_t interleaved = 1);

}  // namespace brz
