// Lays buffers out in one block, where those that are never in use together may overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace brz::cuda {

struct Lifetime {
  int64_t bytes;
  int first;
  int last;  // inclusive
};

struct MemoryPlan {
  std::vector<int64_t> offsets;  // sums of the buffers' sizes, and so as aligned as those
  int64_t bytes = 0;
};

MemoryPlan plan_memory(std::span<const Lifetime> buffers);

}  // namespace brz::cuda
