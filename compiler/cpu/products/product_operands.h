// Where a product's kernel finds its operands.
#pragma once

#include "compiler/kernel/elements.h"
#include "compiler/kernel/product.h"

namespace brz {

/// The depth is run through in segments, each a number of steps that lie evenly in memory.
struct ProductOperands {
  ProductOperands(KernelFrame& frame, const Node& product);

  /// The node whose shapes and attributes describe the product.
  const Node& geometry;
  ProductShape shape;
  /// The elements of the depth that one step takes, which lie side by side in both operands.
  int64_t per_step;

  // The loop variables.
  Size batch;
  Size row;
  Size column;
  Size segment;
  Size step;

  Location left;
  Shape left_conditions;  // the left element is 0 unless none of these is negative
  Size left_stride;       // from one step to the next
  Location right;
  Index result;

  /// The left position is the sum of these two and the steps.
  Size left_start;   // which depends on the row, and with conditions on the segment too
  Size left_offset;  // which depends on the segment alone
  bool rows_lie_evenly = false;
};

/// `size` with `value` for a loop variable, which may be the constant 0.
Size with(const Size& size, const Size& variable, const Size& value);
/// How far `position` moves with each step of the variable, if that is the same throughout.
std::optional<Size> stride_along(const Size& position, const Size& variable);

}  // namespace brz
