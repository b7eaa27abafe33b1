// Other shapes for the same elements, which the ops of several formats share.
#pragma once

#include "formulas/integers.h"

namespace brz {

/// What sizes of 0 mean for a size of -1 beside them.
enum class Zeros : uint8_t {
  count,   // it is ambiguous
  cancel,  // both shapes count as if their zeros were ones
};

/// One size of `target` may be -1, which stands for what the others leave.
Value reshape_with_wildcard(Value x, Integers target, Zeros zeros);

/// Whether a size can be 0 or less only where `x` has no elements, as a size taken from `x` can.
bool is_positive_unless_empty(const Size& size, Value x);
/// 1 if the size is 0, and otherwise 0.
Size is_zero(const Size& size);
/// Whether the size is 1, as a bool scalar with known contents.
Value is_one_value(Graph& graph, const Size& size);

/// `transpose`, with the errors that a model's own list of axes needs.
Value permute_axes(Value x, const Ints& axes);
Value tile(Value x, const Shape& repeats);

/// Of x[batch, channels, height, width]. With `block_first`, the position in a block is the outer
/// part of the channel.
Value depth_to_space(Value x, int64_t block_size, bool block_first);
Value space_to_depth(Value x, int64_t block_size, bool block_first);

}  // namespace brz
