// Products of small integers, as quantized models have. A processor multiplies two 16-bit or four
// 8-bit pairs in each 32-bit lane, and adds them to one exact sum.
#pragma once

#include <functional>
#include <optional>

#include "compiler/kernel/loop_builder.h"
#include "compiler/target.h"
#include "ir/graph.h"

namespace brz {

/// The operands of an i32 product in narrow types: both i16, or i8 on the right and on
/// the left the bytes that the processor takes there.
struct NarrowOperands {
  Value left;
  Value right;
  /// An i32 scalar that was added to the left operand to make it fit, or no value.
  Value shift;
  /// Whether a pair of products may saturate, so that the kernel must look out for that.
  bool needs_guard = false;
};

/// Nothing unless the operands are known to fit.
std::optional<NarrowOperands> narrow_operands(const Node& product, bool has_constant_weights,
                                              const HostTarget& target);

/// An i32 product whose sums are so small that f32 holds them, from what `lower` makes of the same
/// product in f32; or no value.
Value by_way_of_f32(const Node& product, const std::function<Value(const Node&)>& lower);

/// Without VNNI, x86 adds two products of bytes in 16 bits, and saturates. That is a third faster
/// than any other way, and with real weights and activations it hardly ever happens. So a kernel
/// first multiplies its rows by these bounds, `[..., panel, depth]`: for each row of a panel, minus
/// the largest magnitude in it. Only where that saturates does it take the two products one by one.
Value bounds_of_panels(Value panels, int64_t per_step);
/// Folds a vector of activations and one of bounds into `lowest`, whose lanes are i16.
kir::Value lowest_bound(kir::Value bytes, kir::Value bounds, kir::Value lowest);

/// Each i32 lane of `left` and `right` holds `count` integers. Adds their products to `sum`.
kir::Value add_packed_products(kir::Value left, kir::Value right, kir::Value sum, int64_t count,
                               const HostTarget& target);

/// The same for bytes, where those of `codes` are below 16. `sum` starts as no value, may be kept
/// in 16 bits, and takes up to 8 such steps. `widened_sums` then gives it as i32.
kir::Value add_small_products(kir::Value codes, kir::Value bytes, kir::Value sum,
                              const HostTarget& target);
kir::Value widened_sums(kir::Value sum, const HostTarget& target);

}  // namespace brz
