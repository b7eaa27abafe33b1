// Products of small integers, as quantized models have. A processor multiplies two 16-bit or four
// 8-bit pairs in each 32-bit lane, and adds them to one exact sum.
#pragma once

#include <optional>

#include "compiler/kernel/loop_builder.h"
#include "compiler/target.h"
#include "ir/graph.h"

namespace brz {

/// The operands of an i32 product in narrow types: both i16, or u8 on the left and i8 on the right.
struct NarrowOperands {
  Value left;
  Value right;
  /// An i32 scalar that was added to the left operand to make it unsigned, or no value.
  Value shift;
};

/// Nothing unless the operands are known to fit.
std::optional<NarrowOperands> narrow_operands(const Node& product, const HostTarget& target);

/// Each i32 lane of `left` and `right` holds `count` integers. Adds their products to `sum`.
kir::Value add_packed_products(kir::Value left, kir::Value right, kir::Value sum, int64_t count,
                               const HostTarget& target);

}  // namespace brz
