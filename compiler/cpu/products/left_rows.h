// The addresses of the rows of a product's left operand. Where they do not lie evenly, as the
// windows of a convolution do not, they are kept in a table for each block.
#pragma once

#include "compiler/cpu/products/product_operands.h"

namespace brz {

class LeftRows {
 public:
  LeftRows(KernelFrame& frame, const ProductOperands& operands) : frame_(frame), in_(operands) {}

  /// Takes the kernel's memo and some scratch memory, for blocks of up to that many rows.
  void reserve(int64_t rows);
  /// The block's last tile may reach up to `height` rows past its end.
  void enter_block(const Site& site, kir::Value first_row, kir::Value end_row, int height);

  bool vary_by_segment() const;
  /// The address of row `row + below`. A row past the block's end repeats the block's last.
  kir::Value start(const Site& site, kir::Value row, int below, bool may_overhang) const;
  /// Whether any of these rows is part of the operand, and not of the padding.
  kir::Value any_inside(const kir::Values& starts) const;

 private:
  Size tabled_segments() const { return vary_by_segment() ? extent_of(in_.segment) : 1; }
  kir::Value entry(const Site& site, kir::Value row) const;
  void fill_line(const Site& site, kir::Value line, int height) const;

  KernelFrame& frame_;
  const ProductOperands& in_;
  int64_t table_stride_ = 0;
  kir::Value table_;
  kir::Value tabled_block_;
  kir::Value zeros_;  // what a tap in the padding reads
  kir::Value first_row_;
  kir::Value end_row_;
};

}  // namespace brz
