// The keys and values of attention as tiles, and the bounds on them that let a block skip a tile.
#pragma once

#include "compiler/gpu/products/tile_load.h"
#include "compiler/kernel/attention_scores.h"

namespace brz::gpu {

/// The width of a head in a tile.
int padded_head(const Size& size);

/// The operands, for the batch that the `scores` are at. A *step* is one tile of each.
struct KeysAndValues {
  KeysAndValues(KernelFrame& frame, const AttentionScores& scores, int keys_in_step);

  /// Where a tile lies in the operand that `source` is.
  TileCorner corner(const TileSource& source, const Size& step, kir::Value is_real) const;

  int step_keys;
  Size channel;  // of a query and a key
  Size column;   // of a value
  TileSource keys;
  TileSource values;
  SharedTile key_tile;
  SharedTile value_tile;
};

/// The largest magnitude in the `pieces` of all of a block's threads, or NaN if there is one. Each
/// piece has the bits of several elements.
kir::Value largest_in_block(const Site& site, const Size& thread, DType dtype,
                            const kir::Values& pieces);

/// Fills the scratch memory with an f32 for each batch item and step: the largest magnitude in the
/// keys, which is not finite if a key or a value is not. It has no blocks where `is_wanted` is 0.
Kernel key_bounds_kernel(const Node& fusion, const Node& composite, int keys_in_step,
                         const Size& is_wanted);

}  // namespace brz::gpu
