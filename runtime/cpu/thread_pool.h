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
    bool is_first;  // whether it is that thread's first range in the loop
  };
  using Body = void (*)(void* state, const Range& range);

  /// Two functions of the OpenMP runtime that a host program has loaded, or nulls.
  struct OpenMp {
    void (*parallel)(void (*body)(void*), void* state, unsigned threads, unsigned flags) = nullptr;
    int (*thread_number)() = nullptr;
  };

  /// The process's pool of that size. Separate pools would spin on each other's cores.
  static std::shared_ptr<ThreadPool> shared(int threads);

  explicit ThreadPool(int threads) : ThreadPool(threads, {nullptr, nullptr}) {}
  /// It starts no workers, and runs its loops on that runtime's. Those spin between the host's own
  /// loops, and would take the cores of any others.
  ThreadPool(int threads, OpenMp open_mp);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }

  struct Loop {
    int64_t begin;
    int64_t count;  // at most kMaxCount
    int64_t grain;  // the fewest items in a range, unless fewer are left
    Body body;
    void* state;
    const void* prefetch = nullptr;  // more memory that `body` is about to read
  };
  static constexpr int64_t kMaxCount = (int64_t{1} << 32) - 1;

  /// While another thread is in this call, the caller does all its work alone. Once its own
  /// work is done, it calls `while_waiting` with the loop's state until that of the others is.
  void run(const Loop& loop, void (*while_waiting)(void* state) = nullptr);

 private:
  /// A thread's own part of a loop, on which it starts so that its data tends to be in its cache.
  /// Each word holds a loop's epoch above a count, and the count reads as 0 in any other epoch. So
  /// a loop resets no word, which matters: moving cache lines is most of what a short loop costs.
  struct alignas(kCacheLine) Share {
    std::atomic<uint64_t> taken{0};     // items of this share that any thread has begun
    std::atomic<uint64_t> finished{0};  // items of any share that this thread has done
  };

  void start_workers();
  void serve(int thread);
  uint32_t await_change(uint32_t seen_epoch);
  uint32_t publish(const Loop& loop);
  void work(const Loop& loop, uint32_t epoch, int thread);
  void lead(const Loop& loop, uint32_t epoch, void (*while_waiting)(void* state));
  int64_t finished_count(uint32_t epoch) const;

  OpenMp open_mp_;
  std::vector<Share> shares_;
  /// Numbers the loops. As in a seqlock, it is odd while `loop_` is being written.
  alignas(kCacheLine) std::atomic<uint32_t> epoch_{0};
  std::array<std::atomic<uint64_t>, sizeof(Loop) / sizeof(uint64_t)> loop_{};
  std::atomic<bool> stopping_{false};

  alignas(kCacheLine) std::atomic<bool> busy_{false};
  std::atomic<int> sleepers_{0};
  std::atomic<uint32_t> wakeups_{0};

  std::unique_ptr<std::vector<std::thread>> workers_;
  int workers_process_ = 0;
};

}  // namespace brz
