#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>
#include <mutex>
#include <system_error>
#include <tuple>
#include <utility>

#include <unistd.h>

namespace brz {
namespace {

/// Long enough to bridge the gap between two calls from Python.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr int kSpinsPerYield = 256;
/// A thread takes this part of what is left of a share, so that others can help with the rest.
constexpr int64_t kChunkDivisor = 4;
constexpr uint32_t kEpochsPerReset = 1U << 16U;

using LoopWords = std::array<uint64_t, sizeof(ThreadPool::Loop) / sizeof(uint64_t)>;

uint64_t stamped(uint32_t epoch, int64_t count) {
  return (uint64_t{epoch} << 32U) | static_cast<uint64_t>(count);
}
int64_t count_in(uint64_t word, uint32_t epoch) {
  return word >> 32U == epoch ? static_cast<uint32_t>(word) : 0;
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

std::shared_ptr<ThreadPool> ThreadPool::shared(int threads) {
  static std::mutex mutex;
  static std::map<int, std::weak_ptr<ThreadPool>> pools;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<ThreadPool> pool = pools[threads].lock();
  if (!pool) pools[threads] = pool = std::make_shared<ThreadPool>(threads);
  return pool;
}

ThreadPool::ThreadPool(int threads, OpenMp open_mp)
    : open_mp_(open_mp), shares_(std::max(threads, 1)) {}

ThreadPool::~ThreadPool() {
  if (!workers_) return;
  if (workers_process_ != getpid()) {
    std::ignore = workers_.release();  // these threads do not exist in a forked child
    return;
  }
  stopping_ = true;
  epoch_ += 2;
  ++wakeups_;
  wakeups_.notify_all();
  for (std::thread& worker : *workers_) worker.join();
}

void ThreadPool::start_workers() {
  workers_ = std::make_unique<std::vector<std::thread>>();
  workers_process_ = getpid();
  try {
    for (int thread = 1; thread < size(); ++thread) {
      workers_->emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the others do its share
  }
}

void ThreadPool::run(const Loop& loop, void (*while_waiting)(void* state)) {
  if (size() == 1 || loop.count <= loop.grain || busy_.exchange(true, std::memory_order_acquire)) {
    loop.body(loop.state, {loop.begin, loop.begin + loop.count, 0, true});
    return;
  }
  if (!workers_ && open_mp_.parallel == nullptr) start_workers();
  const uint32_t epoch = publish(loop);
  if (workers_) {
    lead(loop, epoch, while_waiting);
  } else {
    auto take_part = [&] {
      const int thread = open_mp_.thread_number();
      thread == 0 ? lead(loop, epoch, while_waiting) : work(loop, epoch, thread);
    };
    open_mp_.parallel([](void* part) { (*static_cast<decltype(take_part)*>(part))(); }, &take_part,
                      size(), 0);
  }
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::lead(const Loop& loop, uint32_t epoch, void (*while_waiting)(void* state)) {
  work(loop, epoch, 0);
  for (int64_t spins = 1; finished_count(epoch) != loop.count; ++spins) {
    relax();
    if (spins % kSpinsPerYield != 0) continue;
    if (while_waiting != nullptr) while_waiting(loop.state);
    std::this_thread::yield();
  }
}

uint32_t ThreadPool::publish(const Loop& loop) {
  uint32_t epoch = epoch_.load(std::memory_order_relaxed);
  epoch_.store(++epoch, std::memory_order_relaxed);
  // Epochs wrap around, so reset the words now and then, or a stale count could look current.
  if (++epoch % kEpochsPerReset == 0) {
    for (Share& share : shares_) {
      share.taken.store(stamped(epoch, 0), std::memory_order_relaxed);
      share.finished.store(stamped(epoch, 0), std::memory_order_relaxed);
    }
  }
  std::atomic_thread_fence(std::memory_order_release);
  const auto words = std::bit_cast<LoopWords>(loop);
  for (size_t i = 0; i < words.size(); ++i) loop_[i].store(words[i], std::memory_order_relaxed);
  epoch_ = epoch;
  if (sleepers_ > 0) {
    ++wakeups_;
    wakeups_.notify_all();
  }
  return epoch;
}

int64_t ThreadPool::finished_count(uint32_t epoch) const {
  int64_t total = 0;
  for (const Share& share : shares_)
    total += count_in(share.finished.load(std::memory_order_acquire), epoch);
  return total;
}

void ThreadPool::work(const Loop& loop, uint32_t epoch, int thread) {
  const int64_t length = (loop.count + size() - 1) / size();
  int64_t finished = 0;
  for (int turn = 0; turn < size(); ++turn) {
    const int owner = (thread + turn) % size();
    const int64_t first = loop.begin + (owner * length);
    const int64_t count = std::min(length, loop.count - (owner * length));
    std::atomic<uint64_t>& taken = shares_[owner].taken;
    const int64_t finished_before = finished;
    for (uint64_t word = taken.load(std::memory_order_acquire); count_in(word, epoch) < count;) {
      // The word of a later loop counts as 0 too.
      if (epoch_.load(std::memory_order_relaxed) != epoch) return;
      const int64_t begin = count_in(word, epoch);
      const int64_t end =
          std::min(begin + std::max(loop.grain, (count - begin) / kChunkDivisor), count);
      if (!taken.compare_exchange_weak(word, stamped(epoch, end), std::memory_order_acq_rel))
        continue;
      loop.body(loop.state, {first + begin, first + end, thread, finished == 0});
      finished += end - begin;
      word = stamped(epoch, end);
    }
    if (finished != finished_before)
      shares_[thread].finished.store(stamped(epoch, finished), std::memory_order_release);
  }
}

uint32_t ThreadPool::await_change(uint32_t seen_epoch) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int64_t spins = 1;; ++spins) {
    const uint32_t epoch = epoch_.load(std::memory_order_acquire);
    if (epoch != seen_epoch && epoch % 2 == 0) return epoch;
    relax();
    if (spins % kSpinsPerYield != 0) continue;
    if (std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
      continue;
    }
    const uint32_t wakeups = wakeups_;
    ++sleepers_;
    if (epoch_ == epoch && (epoch == seen_epoch || epoch % 2 == 1)) wakeups_.wait(wakeups);
    --sleepers_;
  }
}

void ThreadPool::serve(int thread) {
  for (uint32_t epoch = 0;;) {
    epoch = await_change(epoch);
    // The destructor changes the epoch too, so this check must follow the read of the epoch.
    if (stopping_) return;
    LoopWords words{};
    for (size_t i = 0; i < words.size(); ++i) words[i] = loop_[i].load(std::memory_order_relaxed);
    std::atomic_thread_fence(std::memory_order_acquire);
    if (epoch_.load(std::memory_order_relaxed) != epoch) continue;
    const auto loop = std::bit_cast<Loop>(words);
    // Both are in the caller's cache. Prefetching lets the two misses overlap.
    __builtin_prefetch(loop.state);
    __builtin_prefetch(loop.prefetch);
    work(loop, epoch, thread);
  }
}

}  // namespace brz
