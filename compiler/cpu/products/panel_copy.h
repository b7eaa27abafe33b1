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
  /// `panel` is the variable that numbers them. A pass has up to `most_steps`, unless it is one of
  /// several segments and that is longer.
  PanelCopy(KernelFrame& frame, const ProductOperands& in, const Tile& tile, Size panel,
            int64_t most_steps);

  /// Copies a pass of the panel that `site` is at, unless it is there. `begin` and `end` are
  /// segments if there are several, and otherwise steps.
  void hold(const Site& site, kir::Value begin, kir::Value end);
  /// Where the segment and the step that `site` is at lie in the panel that is held.
  kir::Value address_at(const Site& site) const;

  /// Where the weights lie by rows, fetches part `part` of `parts` of the next panel's pass.
  /// Otherwise that lies in long pieces, which need no such help.
  void fetch_next(const Site& site, kir::Value part, kir::Value parts) const;

 private:
  bool lies_by_rows() const { return stride_along(in_.right.position, in_.column) == 1; }
  kir::Value address_of(const Site& site, kir::Value step) const;
  kir::Value load(const Site& site) const;
  void copy_rows(const Site& site, kir::Value begin, kir::Value end) const;
  void copy_columns(const Site& site, kir::Value begin, kir::Value end) const;
  void copy_square(const Site& site, kir::Value first_column, kir::Value step,
                   kir::Value count) const;

  KernelFrame& frame_;
  const ProductOperands& in_;
  Tile tile_;
  Size panel_;
  int64_t width_;
  kir::Value held_;  // a number for the panel and the pass; may be null
  kir::Value rows_;
  // The steps that are held, counted through all segments.
  kir::Value begin_;
  kir::Value end_;
};

}  // namespace brz
