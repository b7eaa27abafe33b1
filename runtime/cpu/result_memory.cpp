#include "runtime/cpu/result_memory.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

/// The C library recycles smaller blocks well enough.
constexpr int64_t kSmallestRecycled = 64 << 10;

struct Block {
  std::shared_ptr<std::byte> memory;
  int64_t capacity = 0;
  int64_t generation = 0;  // blocks from before the last `free_idle` are not recycled
};

/// Leaves up to an eighth spare, so that a size that creeps up finds its block again.
int64_t capacity_for(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return (bytes + step - 1) / step * step;
}

}  // namespace

class ResultMemory::IdleBlocks {
 public:
  explicit IdleBlocks(size_t limit) : limit_(limit) { idle_.reserve(limit + 1); }

  Block take(int64_t capacity) {
    {
      const std::scoped_lock lock(mutex_);
      const auto found =
          std::ranges::find(idle_.rbegin(), idle_.rend(), capacity, &Block::capacity);
      if (found != idle_.rend()) {
        Block block = std::move(*found);
        idle_.erase(std::next(found).base());
        return block;
      }
      // Blocks of sizes that are no longer asked for make way.
      for (int64_t freed = 0; freed < capacity && !idle_.empty(); idle_.erase(idle_.begin()))
        freed += idle_.front().capacity;
    }
    return {allocate_bytes(capacity), capacity, generation_};
  }

  void put(Block block) {
    const std::scoped_lock lock(mutex_);
    if (block.generation != generation_) return;
    idle_.push_back(std::move(block));
    if (idle_.size() > limit_) idle_.erase(idle_.begin());
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
    ++generation_;
  }

 private:
  size_t limit_;
  std::mutex mutex_;
  std::vector<Block> idle_;  // the oldest first
  std::atomic<int64_t> generation_ = 0;
};

ResultMemory::ResultMemory(const Graph& graph) {
  size_t most_blocks = 0;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op == Op::cluster && node.integer("once") == 0) most_blocks += node.types.size();
  });
  idle_blocks_ = std::make_shared<IdleBlocks>(most_blocks);
}

std::shared_ptr<std::byte> ResultMemory::allocate(int64_t bytes) {
  if (bytes < kSmallestRecycled) return allocate_bytes(bytes);
  Block block = idle_blocks_->take(capacity_for(bytes));
  std::byte* start = block.memory.get();
  return {start,
          [home = std::weak_ptr(idle_blocks_), block = std::move(block)](std::byte*) mutable {
            if (const auto idle = home.lock()) idle->put(std::move(block));
          }};
}

void ResultMemory::free_idle() { idle_blocks_->clear(); }

}  // namespace brz
