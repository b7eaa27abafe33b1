// From a block's sums to the fusion's results.
#pragma once

#include "compiler/gpu/products/tile_arithmetic.h"
#include "compiler/kernel/product.h"

namespace brz::gpu {

/// The sums pass through shared memory, so that the epilogue is one small loop whose stores are
/// coalesced, whichever threads the sums were in.
class ProductEpilogue {
 public:
  struct Extent {
    int rows;
    int columns;
  };

  /// `result` is the product's index at `point`, whose batch, row and column are loop variables.
  ProductEpilogue(const Node& product, const ProductPoint& point, const Index& result,
                  const TileArithmetic& arithmetic, Extent tile, Size thread);

  int64_t shared_bytes() const { return tile_.rows * pitch_ * byte_width(dtype_); }

  /// No thread may still be using `memory`.
  void emit(const Site& site, kir::Value memory, const kir::Values& sums, const Size& first_row,
            const Size& first_column) const;

 private:
  int count_conflicts(int64_t pitch) const;
  void store_sums(const Site& site, kir::Value memory, const kir::Values& sums) const;

  const Node& product_;
  const ProductPoint& point_;
  const Index& result_;
  const TileArithmetic& arithmetic_;
  Extent tile_;
  Size thread_;
  DType dtype_;                // of the sums
  std::vector<size_t> order_;  // of a thread's columns, from left to right
  int run_ = 1;                // how many of those lie side by side
  int64_t pitch_ = 0;          // the elements from one row to the next in shared memory
};

}  // namespace brz::gpu
