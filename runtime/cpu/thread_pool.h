// Shares loops between threads with little delay, since a model may have hundreds of kernels that
// take microseconds each.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "runtime/cpu/abi.h"

namespace brz {

/// Workers start at the first loop, spin briefly after each one, and then sleep. The calling thread
/// never waits for a worker to come: it takes the work itself. So a busy machine, or a forked child
/// that has no workers, only costs speed.
class ThreadPool {
 public:
  struct Range {
    int64_t begin;
    int64_t end;
    int thread;     // below `size()`; no two calls that overlap in time have the same one
    bool is_first;  // of that thread in the loop
  };
  using Body = void (*)(void* state, const Range& range);

  /// The process's pool of that size. Separate pools would spin on each other's cores.
  static std::shared_ptr<ThreadPool> shared(int threads);

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  struct Loop {
    int64_t begin;
    int64_t count;  // at most kMaxCount
    int64_t grain;  // the least that a range has, where that many are left
    Body body;
    void* state;
    const void* hint = nullptr;  // more memory that `body` is about to read
  };
  static constexpr int64_t kMaxCount = (int64_t{1} << 32) - 1;

  /// While another thread is in this call, the caller does all its work alone. Once its own
  /// work is done, it calls `while_waiting` with the loop's state until that of the others is.
  void run(const Loop& loop, void (*while_waiting)(void* state) = nullptr);

 private:
  /// Each thread starts on its own part of a loop, so that it tends to find its data in its cache.
  /// The words hold a loop's epoch above a count, which is 0 in any other epoch. So nobody resets
  /// them, and a cache line that moves between cores is most of what a short loop costs.
  struct alignas(kCacheLine) Share {
    std::atomic<uint64_t> taken{0};     // of this share, by any thread
    std::atomic<uint64_t> finished{0};  // by this thread, of any share
  };

  void start_workers();
  void serve(int thread);
  uint32_t await_change(uint32_t seen_epoch);
  uint32_t publish(const Loop& loop);
  void work(const Loop& loop, uint32_t epoch, int thread);
  int64_t finished_count(uint32_t epoch) const;

  std::vector<Share> shares_;
  /// It is odd while the loop is being written.
  alignas(kCacheLine) std::atomic<uint32_t> epoch_{0};
  std::array<std::atomic<uint64_t>, sizeof(Loop) / sizeof(uint64_t)> loop_{};
  std::atomic<bool> stopping_{false};

  alignas(kCacheLine) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};
  std::atomic<uint32_t> alarm_{0};

  std::unique_ptr<std::vector<std::thread>> workers_;
  int workers_process_ = 0;
};

}  // namespace brz
