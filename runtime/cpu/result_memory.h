// Recycles the memory of large results once their users drop them. Fresh memory costs a page fault
// for each page, which takes longer than most kernels take to fill it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ir/graph.h"

namespace brz {

class ResultMemory {
 public:
  /// Keeps at most as many idle blocks as the graph's clusters have results.
  explicit ResultMemory(const Graph& graph);

  /// The memory may outlive this object. Many threads may call this at once.
  std::shared_ptr<std::byte> allocate(int64_t bytes);
  /// The blocks that are in use now are freed when they are dropped.
  void free_idle();

 private:
  class IdleBlocks;
  std::shared_ptr<IdleBlocks> idle_blocks_;
};

}  // namespace brz
