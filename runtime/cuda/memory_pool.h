// Device memory for one stream.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "ir/tensor.h"
#include "runtime/cuda/context.h"

namespace brz::cuda {

/// A block is reused as soon as its last owner lets go, though its kernels may not have run yet:
/// the next user is later in the same stream. The pool must outlive its blocks.
class MemoryPool {
 public:
  explicit MemoryPool(const Context& context) : context_(context) {}
  ~MemoryPool() { free_all_idle(); }

  /// Null if the GPU is out of memory.
  std::shared_ptr<const void> allocate(int64_t bytes);

  /// These two need a stream with no work pending.
  void free_all_idle() { free_idle_since(INT64_MAX); }
  /// Frees what several runs in a row have not needed, as when the sizes have changed.
  void end_run();

  bool holds(const Tensor& tensor) const;
  /// The GPU whose pool holds the tensor, or -1.
  static int gpu_of(const Tensor& tensor);
  /// The bytes from the tensor's start to the end of its block; 0 if no pool holds it.
  static int64_t room_of(const Tensor& tensor);

 private:
  struct IdleBlock {
    DevicePointer address;
    int64_t last_run;
  };

  struct BlockDeleter {
    MemoryPool* pool;
    int64_t bytes;
    void operator()(const void* block) const;
  };

  void free_idle_since(int64_t run);

  const Context& context_;
  std::mutex mutex_;  // a weight comes back on whatever thread ends its session
  std::multimap<int64_t, IdleBlock> idle_;  // by size
  int64_t run_ = 0;
};

}  // namespace brz::cuda
