// A dot or a convolution with its epilogue, for one size of tile.
#pragma once

#include "compiler/gpu/schedules.h"

namespace brz::gpu {

struct ProductTile {
  int rows;
  int columns;
  int depth_bytes;
  int threads;
  int sharing_columns;  // how many threads, or with tensor cores warps, stand side by side
  int stages;           // of the ring of tiles in shared memory
  int resident_blocks;  // how many blocks a processor should have registers for
};

struct ProductPlan {
  ProductTile tile;
  bool uses_tensor_cores;
  /// The depth is split among blocks, so that there are at least this many where it is long enough.
  Size wanted_blocks;
};

Variant schedule_tiles(const Node& fusion, const Node& product, const ProductPlan& plan,
                       const Target& target);

/// A `packed_product` of up to that many rows, and at least one.
Variant schedule_packed_rows(const Node& fusion, const Node& product, int rows);

}  // namespace brz::gpu
