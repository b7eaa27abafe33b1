// Kernels for symbolic sizes that turn out to be multiples of a vector.
#pragma once

#include <memory>

#include "ir/graph.h"

namespace brz::gpu {

/// Whole vectors can be loaded only where each row starts on one. This is a copy of a fusion in
/// which the symbols that decide that are known to be multiples of the widest vector.
struct AlignedFusion {
  explicit AlignedFusion(const Node& original);

  std::unique_ptr<Node> fusion;  // null if no symbol stands in the way
  Shape conditions;              // the copy is right if none of these is negative
};

}  // namespace brz::gpu
