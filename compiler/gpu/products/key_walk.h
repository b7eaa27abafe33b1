// Which tiles of keys a block of attention takes, and in what order.
//
// A long prompt skips the tiles in which all weights must be exactly 0. An earlier launch has
// bounded each tile's keys, so a block can tell that from the mask alone, without loading the tile.
// All threads of the block vote on each such tile, and so take the same steps.
#pragma once

#include "compiler/gpu/products/tile_arithmetic.h"
#include "compiler/kernel/attention_scores.h"

namespace brz::gpu {

class KeyWalk {
 public:
  struct Block {
    Size thread;
    Size first_query;
    int step_keys;
    kir::Value end_step;  // an i32, as all steps are
    kir::Value memory;    // the shared memory, which holds the `queries`
    SharedTile queries;
    const TileArithmetic* scoring;  // says which scores are this thread's
  };

  /// `skips` is 1 for the sizes at which `key_bounds_kernel` has run, and otherwise 0.
  KeyWalk(Site& site, AttentionScores& scores, Block block, Size skips);

  /// The number of the tile that a step takes, as an i64. A mask that only lowers the scores hides
  /// a tile once higher scores are known. So after the first tile, a block that skips goes on at
  /// its queries' own place, which a window leaves open, and after the last tile at the second.
  kir::Value tile_of(kir::Value step) const;
  /// That number as a loop variable.
  Size enter_step(Site& site, kir::Value step) const;
  /// Binds the query and the key of a score in that tile. Beyond the last query or key, that one
  /// stands in. Gives whether the key exists.
  kir::Value enter_score(Site& site, const Size& step, const Size& row, const Size& column) const;

  /// A barrier, which gives all threads the step to take after `step`. `largest` are the largest
  /// scores so far in this thread's rows.
  kir::Value agree_on_next(kir::Value step, const kir::Values& largest);

 private:
  /// Whether a score, by its place among this thread's rows and columns, has no weight.
  kir::Value is_hidden(const Site& site, const Size& step, size_t row, size_t column,
                       kir::Value bound, const kir::Values& largest);
  /// The first step from `first` on that may give one of the block's queries a weight, or the end.
  kir::Value first_seen(kir::Value first, const kir::Values& largest);
  kir::Value find_largest_query() const;

  Site& site_;
  kir::Builder& builder_;
  AttentionScores& scores_;
  Block block_;
  Size skips_;
  Size steps_;
  kir::Value rotation_;  // the tiles that the second step passes over; see `tile_of`
};

}  // namespace brz::gpu
