// A warp's `mma.sync`, on f16, bf16, or f32 that is rounded to tf32.
//
// One instruction multiplies 16 rows by 8 columns over 32 bytes of depth: a slice. Both operands
// are handled in groups of 8 rows or columns. Lane `l` holds, of each group, member `l / 4`, and of
// each half of the slice, word `l % 4`. Of the sums it holds that row and columns `2 * (l % 4)` and
// the next.
#pragma once

#include <span>

#include "compiler/gpu/products/shared_tile.h"

namespace brz::gpu {

inline constexpr int kGroup = 8;
inline constexpr int kSliceBytes = 32;

enum class Side : uint8_t { left, right };

/// The rows or columns of a tile that one warp multiplies.
struct WarpOperand {
  SharedTile tile;
  Side side;
  Size first;  // a multiple of 16
  int groups;  // an even number

  /// Two words for each group: one for each half of the slice.
  kir::Values load(const Site& site, const Stage& stage, const Size& lane, int slice) const;
  /// Where in the tile a member of a group lies.
  Size place(int group, const Size& member) const;

 private:
  int interleaved_groups() const;
};

/// Adds the product of the words of two operands to `sums`. Those hold, for each group on the left
/// and in it for each group on the right, this lane's two columns.
void multiply_groups(DType dtype, std::span<const kir::Value> left,
                     std::span<const kir::Value> right, std::span<kir::Value> sums);

}  // namespace brz::gpu
