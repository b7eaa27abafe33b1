// Memory between pages that cannot be touched. It lets tests catch the stray accesses of generated
// code, which sanitizers cannot see into.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "ir/tensor.h"

namespace brz {

/// The end of a buffer that touches its guard.
enum class Guard : uint8_t { before, after };

/// What `BRAZE_TEST_GUARD` asks for, if it is set.
std::optional<Guard> requested_guard();

/// `count` buffers of one size, each with the end `side` against a guard page. The other end leaves
/// a gap to the next page; if that gap has been written to, the destructor ends the process.
class GuardedMemory {
 public:
  GuardedMemory(int64_t bytes, Guard side, int64_t count = 1);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::byte* data() const { return data_; }
  int64_t bytes() const { return bytes_; }
  /// The bytes from the start of one buffer to that of the next.
  int64_t stride() const { return stride_; }
  void forbid_writing() const;

 private:
  std::span<std::byte> pages(int64_t buffer) const;
  std::span<std::byte> gap(int64_t buffer) const;

  int64_t bytes_;
  Guard side_;
  int64_t count_;
  int64_t stride_;
  std::span<std::byte> mapping_;
  std::byte* data_;
};

/// A read-only copy of the tensor in a GuardedMemory.
Tensor guarded(const Tensor& tensor, Guard side);

}  // namespace brz
