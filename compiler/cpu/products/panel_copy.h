// A product with `copies_panels` has weights that change, and that are not packed. It copies one
// panel at a time into a thread's scratch memory, and transposes it if the weights lie column by
// column, as PyTorch keeps them. Packing them all first would take them through main memory three
// times.
#pragma once

#include "compiler/cpu/products/product_operands.h"
#include "compiler/cpu/products/product_tile.h"

namespace brz {

class PanelCopy {
 public:
  /// `panel` is the variable that numbers them. A pass takes no more than `most_steps`.
  PanelCopy(KernelFrame& frame, const ProductOperands& in, const Tile& tile, Size panel,
            int64_t most_steps);

  /// Copies the steps from `begin` to `end` of the panel that `site` is at, unless they are there.
  void hold(const Site& site, kir::Value begin, kir::Value end);
  /// Where a step of the panel that is held lies.
  kir::Value address_of(kir::Value step) const;
  /// Where the weights lie by rows, fetches part `part` of `parts` of those steps of the next
  /// panel. Otherwise that panel is one piece of memory, which the product's own loop fetches.
  void fetch_next(const Site& site, kir::Value part, kir::Value parts) const;

 private:
  bool lies_by_rows() const { return stride_along(in_.right.position, in_.column) == 1; }
  void copy_rows(const Site& site) const;
  void copy_columns(const Site& site) const;
  void copy_square(const Site& site, kir::Value first_column, kir::Value step,
                   kir::Value count) const;

  KernelFrame& frame_;
  const ProductOperands& in_;
  Tile tile_;
  Size panel_;
  int64_t width_;
  kir::Value held_;  // a number for the panel and the pass; may be null
  kir::Value rows_;
  // The steps that are held.
  kir::Value begin_;
  kir::Value end_;
};

}  // namespace brz
