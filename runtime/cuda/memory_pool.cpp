#include "runtime/cuda/memory_pool.h"

#include <algorithm>
#include <bit>

namespace brz::cuda {
namespace {

constexpr int64_t kSmallestBlock = 256;
constexpr int64_t kSizesPerDoubling = 8;
constexpr int64_t kRunsBeforeFreeing = 32;

/// A size that creeps up, as a key-value cache's does, should not allocate on each call.
int64_t block_size(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  const int64_t step = std::max(power / kSizesPerDoubling, kSmallestBlock);
  return checked_add(bytes, step - 1) / step * step;
}

}  // namespace

std::shared_ptr<const void> MemoryPool::allocate(int64_t bytes) {
  bytes = block_size(bytes);
  DevicePointer address = 0;
  {
    const std::scoped_lock lock(mutex_);
    const auto fit = idle_.lower_bound(bytes);
    if (fit != idle_.end() && fit->first - bytes <= bytes / 2) {
      bytes = fit->first;
      address = fit->second.address;
      idle_.erase(fit);
    }
  }
  if (address == 0) {
    const Context::Scope scope(context_);
    const Result result = context_.attempt(&Api::allocate, &address, static_cast<size_t>(bytes));
    if (result == kOutOfMemory) return nullptr;
    if (result != kSuccess) throw Failure(context_.describe(&Api::allocate, result));
  }
  return {std::bit_cast<const void*>(address), BlockDeleter{this, bytes}};
}

void MemoryPool::BlockDeleter::operator()(const void* block) const {
  const std::scoped_lock lock(pool->mutex_);
  // It goes before the other blocks of its size, so that surplus ones stay idle and get freed.
  pool->idle_.emplace_hint(pool->idle_.lower_bound(bytes), bytes,
                           IdleBlock{std::bit_cast<DevicePointer>(block), pool->run_});
}

void MemoryPool::end_run() {
  std::unique_lock lock(mutex_);
  const int64_t run = ++run_;
  lock.unlock();
  if (run % kRunsBeforeFreeing == 0) free_idle_since(run - kRunsBeforeFreeing);
}

void MemoryPool::free_idle_since(int64_t run) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [&](const auto& entry) {
    if (entry.second.last_run >= run) return false;
    // Even after a failure, the block may be gone.
    context_.release(&Api::free, entry.second.address);
    return true;
  });
}

bool MemoryPool::holds(const Tensor& tensor) const {
  const auto* deleter = std::get_deleter<BlockDeleter>(tensor.owner());
  return deleter != nullptr && deleter->pool == this;
}

int MemoryPool::gpu_of(const Tensor& tensor) {
  const auto* deleter = std::get_deleter<BlockDeleter>(tensor.owner());
  return deleter != nullptr ? deleter->pool->context_.gpu() : -1;
}

int64_t MemoryPool::room_of(const Tensor& tensor) {
  const auto* deleter = std::get_deleter<BlockDeleter>(tensor.owner());
  if (deleter == nullptr) return 0;
  return deleter->bytes - (tensor.data() - static_cast<const std::byte*>(tensor.owner().get()));
}

}  // namespace brz::cuda
