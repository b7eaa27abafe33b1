// Kernels for symbolic sizes that turn out to be multiples of a vector.
#pragma once

#include <memory>

#include "ir/graph.h"

namespace brz::gpu {

/// Whole vectors can be loaded only where each row starts at a multiple of one. In this copy of a
/// fusion, the symbols in the rows' lengths are known to be multiples of the widest vector.
struct AlignedFusion {
  explicit AlignedFusion(const Node& original);

  std::unique_ptr<Node> fusion;  // null if no symbol stands in the way
  Shape conditions;              // the copy is right if none of these is negative
};

}  // namespace brz::gpu
