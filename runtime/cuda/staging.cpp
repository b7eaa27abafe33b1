#include "runtime/cuda/staging.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/device_tensor.h"

namespace brz::cuda {
namespace {

constexpr int64_t kLeastBytes = int64_t{64} << 10;
constexpr int64_t kMostBytes = int64_t{64} << 20;

}  // namespace

std::byte* Staging::take(int64_t bytes) {
  if (bytes > kMostBytes) return nullptr;
  // Pinning is slow, so grow only to what was asked for between two earlier resets.
  if (asked_ == 0 && capacity_ < std::max(most_asked_, kLeastBytes)) grow();
  bytes = packed_size(bytes);
  asked_ += bytes;
  if (bytes > capacity_ - used_) return nullptr;
  used_ += bytes;
  return static_cast<std::byte*>(memory_->get()) + (used_ - bytes);
}

void Staging::grow() {
  const uint64_t bytes = std::bit_ceil(static_cast<uint64_t>(std::max(most_asked_, kLeastBytes)));
  free();
  const Context::Scope scope(context_);
  const Result result = context_.attempt(&Api::allocate_pinned, memory_.emplace(context_).receive(),
                                         bytes, kHostMemoryPortable);
  context_.require_usable();
  // A failure is no error, since copies work without pinned memory too.
  if (result == kSuccess) capacity_ = static_cast<int64_t>(bytes);
}

void Staging::reset() {
  most_asked_ = std::clamp(asked_, most_asked_, kMostBytes);
  asked_ = used_ = 0;
}

void Staging::free() {
  memory_.reset();
  capacity_ = most_asked_ = 0;
}

}  // namespace brz::cuda
