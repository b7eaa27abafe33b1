#include "runtime/cpu/guarded_call.h"

#include <algorithm>
#include <cstring>

#include "support/machine/cache_line.h"

namespace brz {

const GuardedMemory& GuardedCall::resized(std::optional<GuardedMemory>& memory, int64_t bytes,
                                          int64_t count) const {
  bytes = std::max(bytes, kCacheLine);  // as runtime/cpu/abi.h promises
  if (!memory || memory->bytes() != bytes) memory.emplace(bytes, side_, count);
  return *memory;
}

const std::byte* GuardedCall::operand(const Tensor& tensor) {
  return operands_.emplace_back(guarded(tensor, side_)).data();
}

std::byte* GuardedCall::result(std::byte* home, int64_t bytes) {
  Result& result = results_[home];
  result.bytes = bytes;
  return resized(result.memory, bytes).data();
}

std::byte* GuardedCall::working_memory(int64_t buffer, int64_t bytes) {
  return resized(buffers_[buffer], bytes).data();
}

const GuardedMemory& GuardedCall::scratch(int64_t bytes, int64_t threads) {
  return resized(scratch_, bytes, threads);
}

void GuardedCall::deliver() const {
  for (const auto& [home, result] : results_)
    std::memcpy(home, result.memory->data(), result.bytes);
}

}  // namespace brz
