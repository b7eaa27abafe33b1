// How a block multiplies the tiles that it has staged in shared memory.
#pragma once

#include <functional>
#include <memory>

#include "compiler/gpu/products/shared_tile.h"

namespace brz::gpu {

/// Each thread ends up with the sums of some rows by some columns of the block's tile, which it
/// holds in row-major order.
class TileArithmetic {
 public:
  virtual ~TileArithmetic() = default;

  /// Where this thread's rows and columns lie in the tile.
  const Shape& rows() const { return rows_; }
  const Shape& columns() const { return columns_; }

  /// Reads from the first stage what the first call of `multiply` takes as `ahead`.
  virtual kir::Values read_ahead(const Site& /*site*/, const Stage& /*stage*/) const { return {}; }

  /// Adds the product of one stage's tiles to `sums`. Once it has read them, it calls `next_stage`,
  /// which waits for that stage and gives it. It then puts what it reads from there in `ahead`.
  /// `next_stage` may be empty.
  virtual void multiply(const Site& site, const Stage& stage, kir::Values& sums, kir::Values& ahead,
                        const std::function<Stage()>& next_stage) const = 0;

 protected:
  Shape rows_;
  Shape columns_;
};

/// The threads stand in a grid, of which `threads_across` share the columns. Any type will do.
std::unique_ptr<TileArithmetic> per_thread_arithmetic(const SharedTile& left,
                                                      const SharedTile& right, const Size& thread,
                                                      int threads_across);

/// The same with warps, which use tensor cores.
std::unique_ptr<TileArithmetic> tensor_core_arithmetic(const SharedTile& left,
                                                       const SharedTile& right, const Size& thread,
                                                       int warps_across);

}  // namespace brz::gpu
