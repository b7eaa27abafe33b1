// Reads a tensor across the direction in which it lies, in square blocks that are transposed in
// registers. That is several times faster than a gather for each vector.
#pragma once

#include <functional>

#include "compiler/kernel/loop_nest.h"

namespace brz {

/// Of as many vectors as each has lanes.
void transpose(kir::Values& rows);
/// The same, into rows of memory that lie `row_bytes` apart.
void store_transposed(kir::Values rows, kir::Value address, int64_t row_bytes);
/// Of as many again: a vector that has the sum of each one's lanes.
kir::Value totals_of_lanes(kir::Values vectors);

/// Whether the access is a load that leaps along `vectorized`, and is contiguous along `across`.
bool is_transposed_load(const Survey::Access& access, const Loop& vectorized, int lanes,
                        const Loop& across);

class TransposedLoads {
 public:
  /// Makes the loop `nest.outer[*nest.across]` run over blocks.
  TransposedLoads(LoopNest& nest, const Survey& survey, KernelFrame& frame);

  /// Runs `body` for each step in the block that `site` is at, with the loads done for it.
  void emit_block(const Site& site, const std::function<void(Site&)>& body) const;

 private:
  void stage(const Site& site, const Survey::Access& load, kir::Value memory) const;

  Size variable_;
  Size block_;
  std::vector<Survey::Access> loads_;
};

}  // namespace brz
