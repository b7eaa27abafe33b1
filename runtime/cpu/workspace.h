// The memory that one run works in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace brz {

/// Grows to the largest size asked of it, and loses its contents when it does.
class GrowingBuffer {
 public:
  std::byte* reserve(int64_t bytes) { return bytes <= capacity_ ? memory_.get() : grow(bytes); }

 private:
  std::byte* grow(int64_t bytes);

  std::shared_ptr<std::byte> memory_;
  int64_t capacity_ = -1;
};

struct Workspace {
  std::vector<GrowingBuffer> buffers;  // of entry functions
  GrowingBuffer scratch;               // of kernels, a part for each thread
  // These keep their capacity, so that a call allocates nothing but its results.
  std::vector<const void*> operands;
  std::vector<int64_t> numbers;
  std::vector<std::shared_ptr<std::byte>> results;
  int64_t generation = 0;  // a workspace from before the pool's last `free_idle` is not reused
};

/// Keeps a workspace for each of the runs that overlap in time.
class WorkspacePool {
 public:
  std::unique_ptr<Workspace> take();
  void give_back(std::unique_ptr<Workspace> workspace);
  /// Workspaces that are in use now are freed when they come back.
  void free_idle();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
  int64_t generation_ = 0;
};

}  // namespace brz
