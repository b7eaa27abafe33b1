// A dot whose changing weights lie column by column, as PyTorch keeps them, transposes one panel at
// a time into a thread's scratch memory. Packing them all first would take them through main memory
// three times.
#pragma once

#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/products/product_tile.h"

namespace brz {

class PanelCopy {
 public:
  /// Whether the right operand lies so.
  static bool is_needed(const ProductOperands& in);

  /// `panel` is the variable that numbers them. A pass takes no more than `most_steps`.
  PanelCopy(KernelFrame& frame, const ProductOperands& in, const Tile& tile, Size panel,
            int64_t most_steps);

  /// Copies the steps from `begin` to `end` of the panel that `site` is at, unless they are there.
  void hold(const Site& site, kir::Value begin, kir::Value end);
  /// Where a step of the panel that is held lies.
  kir::Value address_of(kir::Value step) const;

 private:
  void copy_square(const Site& site, kir::Value first_column, kir::Value step,
                   kir::Value count) const;

  KernelFrame& frame_;
  const ProductOperands& in_;
  Tile tile_;
  Size panel_;
  int64_t width_;
  kir::Value held_;  // a number for the panel and the pass; may be null
  kir::Value rows_;
  kir::Value begin_;
};

}  // namespace brz
