// Several blocks share one piece of work, and the last to finish joins their results.
#pragma once

#include <functional>

#include "compiler/kernel/site.h"

namespace brz::gpu {

/// Whether this block is the last of the `parts` of `piece` to get here. If so, it sees what the
/// others have stored. All its threads must call this. `piece` is below kDeviceCounters.
kir::Value arrives_last(KernelFrame& frame, kir::Value piece, kir::Value parts);

/// A grid in which several blocks share the steps of each tile's loop. Each leaves its threads'
/// values in scratch memory. The last one reads them all in the order of the parts, so the result
/// does not depend on which block that is.
class SplitWork {
 public:
  /// The grid has at least `wanted_blocks`, unless a part would have fewer than `least_steps`.
  SplitWork(Site& site, Size thread, const Shape& tile_counts, const Size& steps, int least_steps,
            const Size& wanted_blocks);

  const Size& blocks() const { return blocks_; }
  /// This block's tile; and its first step and the one after its last, as i32 values.
  const Index& tile() const { return tile_; }
  kir::Value first_step() const { return first_step_; }
  kir::Value end_step() const { return end_step_; }

  /// Folds the values of one more part into those of the parts before it.
  using Join = std::function<kir::Values(const kir::Values&, const kir::Values&)>;

  /// All threads of the block call this with scalars of one type, for which `neutral` are the
  /// values that change nothing in `join`. In one block of the piece, it calls `finish` with the
  /// total.
  void join(const kir::Values& own, const kir::Values& neutral, const Join& join,
            const std::function<void(const kir::Values&)>& finish) const;

  /// The scratch memory that `join` needs for values like these.
  Size scratch_bytes(const kir::Values& values) const;

 private:
  int64_t bytes_per_block(const kir::Values& values) const;

  const Site& site_;
  Size thread_;
  Size part_count_ = 1;
  Size blocks_;
  // Of this block.
  kir::Value piece_;  // the number of its tile
  kir::Value part_;
  Index tile_;
  kir::Value first_step_;
  kir::Value end_step_;
};

}  // namespace brz::gpu
