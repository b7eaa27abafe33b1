// Products in f32 of operands that were 16-bit floats. A model's op that rounds only once is
// imported in that form, and it is just what tensor cores compute.
#pragma once

#include "ir/graph.h"

namespace brz::gpu {

/// If `x` is a 16-bit float cast to f32, or a view of one: the same without the cast. Else `x`.
Value before_widening(Value x);

/// Both operands of a dot or a convolution in one 16-bit type, if that loses nothing; or else as
/// they are.
Values narrowest_operands(const Node& product);

/// The product again, on operands that may be narrower than its result. It is then a composite.
Value with_operands(const Node& product, Value left, Value right);

/// The fusion's dot, convolution or such composite, if it is computed in tiles; or null.
const Node* product_in(const Node& fusion);

}  // namespace brz::gpu
