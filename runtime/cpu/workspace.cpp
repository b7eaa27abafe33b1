#include "runtime/cpu/workspace.h"

#include <algorithm>

#include "ir/tensor.h"

namespace brz {

std::byte* GrowingBuffer::grow(int64_t bytes) {
  // A size that creeps up, as a key-value cache's does, should not allocate on each call.
  const int64_t capacity = std::max(bytes, capacity_ + (capacity_ / 4));
  capacity_ = -1;
  memory_.reset();
  memory_ = allocate_bytes(capacity);
  capacity_ = capacity;
  return memory_.get();
}

std::unique_ptr<Workspace> WorkspacePool::take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return std::make_unique<Workspace>(Workspace{.generation = generation_});
  std::unique_ptr<Workspace> workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

void WorkspacePool::give_back(std::unique_ptr<Workspace> workspace) {
  const std::scoped_lock lock(mutex_);
  if (workspace->generation == generation_) idle_.push_back(std::move(workspace));
}

void WorkspacePool::free_idle() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
  ++generation_;
}

}  // namespace brz
