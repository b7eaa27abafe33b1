// Pinned host memory, through which one stream's copies go. A copy of ordinary memory may block the
// caller while the driver stages it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/cuda/context.h"

namespace brz::cuda {

class Staging {
 public:
  explicit Staging(const Context& context) : context_(context) {}

  /// Valid until `reset`. Null if there is no room; after the next `reset` there may be.
  std::byte* take(int64_t bytes);

  /// These two need a stream with no copy pending.
  void reset();
  void free();

 private:
  void grow();

  const Context& context_;
  std::optional<Owned<void*, &Api::free_pinned>> memory_;
  int64_t capacity_ = 0;
  int64_t used_ = 0;
  int64_t asked_ = 0;       // since the last reset
  int64_t most_asked_ = 0;  // between any two resets
};

}  // namespace brz::cuda
