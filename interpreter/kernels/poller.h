// Lets a deadline or Ctrl-C end a kernel in the middle of one long item of work, such as a sort.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "interpreter/kernels/dispatch.h"

namespace brz::kernels {

/// Counts one thread's work, and polls its context every so often.
class Poller {
 public:
  explicit Poller(RunContext& context) : context_(context) {}

  /// A step is the work on about one element, which may miss the caches. Throws to end the run.
  void count(int64_t steps = 1) {
    steps_left_ -= steps;
    if (steps_left_ > 0) [[likely]]
      return;
    steps_left_ = kStepsPerPoll;
    context_.poll();
  }

  /// Calls `body(i)` for each i from `begin` to `end`. Each is a step, and the loop may vectorize.
  template <class Body>
  void for_each(int64_t begin, int64_t end, const Body& body) {
    while (begin < end) {
      const int64_t stop = std::min(end, begin + kStepsPerPoll);
      count(stop - begin);
      for (; begin < stop; ++begin) body(begin);
    }
  }

  /// For a sort or the like, with each comparison as a step.
  template <class Compare = std::less<>>
  auto counting(Compare compare = {}) {
    return [this, compare](const auto& a, const auto& b) {
      count();
      return compare(a, b);
    };
  }

 private:
  static constexpr int64_t kStepsPerPoll = int64_t{1} << 16;

  RunContext& context_;
  int64_t steps_left_ = kStepsPerPoll;
};

/// Calls `body(item, poller)` for each item below `count`, with the poller of the thread it is on.
template <class Body>
void parallel_items(RunContext& context, int64_t count, int64_t item_cost, const Body& body) {
  parallel_for(context, count, item_cost, [&](int64_t begin, int64_t end) {
    Poller poller(context);
    for (int64_t item = begin; item < end; ++item) body(item, poller);
  });
}

}  // namespace brz::kernels
