#include "runtime/cuda/replay/memory_plan.h"

#include <algorithm>
#include <numeric>

namespace brz::cuda {

/// The largest goes first, and each takes the lowest gap that it fits.
MemoryPlan plan_memory(std::span<const Lifetime> buffers) {
  std::vector<size_t> by_size(buffers.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::sort(by_size, {}, [&](size_t i) { return std::pair(-buffers[i].bytes, i); });

  MemoryPlan plan{std::vector<int64_t>(buffers.size())};
  const auto offset_of = [&](size_t i) { return plan.offsets[i]; };
  std::vector<size_t> placed;  // by offset
  for (const size_t i : by_size) {
    const Lifetime& buffer = buffers[i];
    int64_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].last < buffer.first || buffer.last < buffers[other].first) continue;
      if (offset + buffer.bytes <= offset_of(other)) break;
      offset = std::max(offset, offset_of(other) + buffers[other].bytes);
    }
    plan.offsets[i] = offset;
    plan.bytes = std::max(plan.bytes, offset + buffer.bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, offset_of), i);
  }
  return plan;
}

}  // namespace brz::cuda
