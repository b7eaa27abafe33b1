// The limits that docs/limits.md states.
#pragma once

#include <cstdint>

#include "support/error.h"

namespace brz {

/// Far above what models use; it keeps per-axis work cheap on damaged files.
inline constexpr int64_t kMaxRank = 32;

/// How deep a model's loops, branches and calls may nest. It bounds all recursion in the importers.
inline constexpr int kMaxNesting = 64;
/// One level of a model may become several regions, and lowering adds its own.
inline constexpr int kMaxRegionDepth = 256;
/// How deep divisions, minima and the like may nest in a size. It bounds all recursion over sizes.
inline constexpr int kMaxSizeDepth = 256;

inline constexpr int64_t kMaxNodes = 2'000'000;

/// Counts a model's nodes as they are read, since a short file may unfold into any number.
class NodeBudget {
 public:
  void spend() {
    if (++count_ <= kMaxNodes) return;
    fail_unsupported("the graph has more than {} nodes, with its calls unfolded", kMaxNodes);
  }

 private:
  int64_t count_ = 0;
};

}  // namespace brz
