// A tile of a matrix in a block's shared memory.
#pragma once

#include "compiler/kernel/site.h"

namespace brz::gpu {

/// The two axes of a product's operand are its depth, which the sums run over, and the axis across
/// it: the rows of a left operand, or the columns of a right one.
///
/// The tile is a stack of lines, each along the axis that is contiguous in global memory. Each line
/// has its 16-byte chunks in an order of its own, so that a warp which reads the same chunk of
/// eight lines meets each bank once.
struct SharedTile {
  DType dtype;
  int across;  // both are powers of two
  int depth;
  bool is_along_depth;
  int64_t start = 0;  // in bytes, within a stage of the pipeline

  int64_t width() const { return byte_width(dtype); }
  int64_t bytes() const { return int64_t{across} * depth * width(); }
  int line_length() const { return is_along_depth ? depth : across; }
};

/// The block's dynamic shared memory, or one stage in it.
struct Stage {
  kir::Value memory;
  kir::Value offset;  // an i32, in bytes

  kir::Value address(const Site& site, const SharedTile& tile, const Size& across,
                     const Size& depth) const;
};

/// What PTX instructions take for an address in shared memory.
inline kir::Value shared_address(kir::Value pointer) { return convert(pointer, kir::Scalar::i32); }

}  // namespace brz::gpu
