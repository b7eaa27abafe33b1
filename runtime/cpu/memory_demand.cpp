#include "runtime/cpu/memory_demand.h"

#include <algorithm>

#include <malloc.h>

namespace brz {

bool MemoryDemand::is_time_to_shrink(int64_t bytes, Clock::time_point now) {
  // A run is small if it needs at most this part of the peak.
  constexpr int64_t kSmallDivisor = 4;
  // Growing again costs little beside a pause of this length, however few runs it had.
  constexpr std::chrono::seconds kLongestWait{2};
  constexpr int64_t kFewestSmallRuns = 2;
  const std::scoped_lock lock(mutex_);
  const bool has_waited_long = now - last_large_run_ >= kLongestWait;
  if (dropped_peak_ > 0 && bytes > dropped_peak_ / kSmallDivisor) {
    patience_ = has_waited_long ? kFirstPatience : 2 * patience_;
    dropped_peak_ = 0;
  }
  if (bytes > peak_ / kSmallDivisor) {
    peak_ = std::max(peak_.load(), bytes);
    small_runs_ = 0;
    if (dropped_peak_ == 0) last_large_run_ = now;
    return false;
  }
  if (++small_runs_ < (has_waited_long ? kFewestSmallRuns : patience_)) return false;
  dropped_peak_ = peak_.exchange(bytes);
  small_runs_ = 0;
  return true;
}

void return_free_memory() { malloc_trim(0); }

}  // namespace brz
