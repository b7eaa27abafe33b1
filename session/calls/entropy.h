// What a session gives a graph's input of the role `entropy`.
#pragma once

#include <atomic>
#include <mutex>

#include "ir/tensor.h"

namespace brz {

/// Many threads may use it at once.
class Entropy {
 public:
  /// Bits that differ by session and process, and the number of earlier calls.
  Tensor next();

 private:
  std::once_flag drawn_;
  uint64_t bits_ = 0;
  std::atomic<int64_t> calls_ = 0;
};

}  // namespace brz
