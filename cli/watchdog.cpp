#include "cli/watchdog.h"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "cli/progress_line.h"

namespace brz::cli {
namespace {

// The time that a run gets, after its timeout, to end by itself.
constexpr double kGraceSeconds = 1;
// A timeout that suits a run is mostly too short for a compile.
constexpr double kShortestLoadingSeconds = 5;
// Longer waits would overflow the clock.
constexpr double kLongestWaitSeconds = 1e9;

}  // namespace

Watchdog::Watchdog(const Arguments& arguments, Step step) {
  if (!arguments.timeout_seconds) return;
  const bool is_run = step == Step::running;
  const double limit = std::clamp(*arguments.timeout_seconds, is_run ? 0 : kShortestLoadingSeconds,
                                  kLongestWaitSeconds);
  thread_ = std::jthread([=, done = done_.get_future()] {
    const std::chrono::duration<double> wait(limit + (is_run ? kGraceSeconds : 0));
    if (done.wait_for(wait) != std::future_status::timeout) return;
    print_message(fmt::format("error: {} timed out after {} s",
                              is_run ? "the run" : "loading and compiling", limit));
    std::_Exit(kFailure);
  });
}

}  // namespace brz::cli
