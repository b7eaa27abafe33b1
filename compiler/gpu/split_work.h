// Several blocks share one piece of work, and the last to finish joins their results.
#pragma once

#include <functional>

#include "compiler/kernel/site.h"

namespace brz::gpu {

/// How the steps of each tile's loop are shared among blocks.
struct DepthSplit {
  /// There are at least `wanted_blocks`, unless a part would have fewer than `least_steps`.
  DepthSplit(const Size& tiles, Size all_steps, int least_steps, const Size& wanted_blocks);

  /// The first step of a part and the one after its last, as i32 values.
  std::pair<kir::Value, kir::Value> steps_of(const Site& site, kir::Value part) const;

  Size steps;
  Size steps_each;
  Size parts = 1;
};

/// Whether this block is the last of the `parts` of `piece` to get here. If so, it sees what the
/// others have stored. All its threads must call this. `piece` is below kDeviceCounters.
kir::Value arrives_last(KernelFrame& frame, kir::Value piece, kir::Value parts);

/// Each block leaves its threads' values in scratch memory. The last one reads them all in the
/// order of the parts, so the result does not depend on which block that is.
class SplitWork {
 public:
  /// The last three are i32 values.
  SplitWork(const Site& site, const Size& thread, kir::Value piece, kir::Value part,
            kir::Value parts)
      : site_(site), thread_(thread), piece_(piece), part_(part), parts_(parts) {}

  /// Folds the values of one more part into those of the parts before it.
  using Join = std::function<kir::Values(const kir::Values&, const kir::Values&)>;

  /// All threads of the block call this with scalars of one type, for which `neutral` are the
  /// values that change nothing in `join`. In one block of the piece, it calls `finish` with the
  /// total.
  void join(const kir::Values& own, const kir::Values& neutral, const Join& join,
            const std::function<void(const kir::Values&)>& finish) const;

  /// The scratch memory that each block needs for such values.
  static int64_t bytes_per_block(int threads, const kir::Values& values);

 private:
  const Site& site_;
  Size thread_;
  kir::Value piece_;
  kir::Value part_;
  kir::Value parts_;
};

}  // namespace brz::gpu
