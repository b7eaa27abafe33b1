// Decides when the memory that is kept for later runs should go back to the system.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>

namespace brz {

/// Memory should shrink once runs have long needed only a small part of it. For many threads.
class MemoryDemand {
 public:
  using Clock = std::chrono::steady_clock;

  /// Call this after each run, with the bytes that the run used.
  bool is_time_to_shrink(int64_t bytes) {
    const bool is_worth_it = bytes >= kSmallestPeak || peak_ >= kSmallestPeak;
    return is_worth_it && is_time_to_shrink(bytes, Clock::now());
  }
  bool is_time_to_shrink(int64_t bytes, Clock::time_point now);

 private:
  static constexpr int64_t kSmallestPeak = int64_t{1} << 20;
  static constexpr int64_t kFirstPatience = 16;

  std::mutex mutex_;
  std::atomic<int64_t> peak_ = 0;  // since it last shrank
  int64_t small_runs_ = 0;         // in a row
  Clock::time_point last_large_run_;
  /// How many small runs must pass before shrinking. It doubles if a large run soon follows, as the
  /// next prompt of a language model does.
  int64_t patience_ = kFirstPatience;
  int64_t dropped_peak_ = 0;  // the peak before the last shrinking; 0 once a large run follows
};

/// Hands the C library's free blocks back to the system. It keeps those of up to 32 MiB by itself.
void return_free_memory();

}  // namespace brz
