#include "cli/progress_line.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "support/stopwatch.h"

namespace brz::cli {
namespace {

constexpr double kQuietSeconds = 0.5;
constexpr std::chrono::milliseconds kInterval(100);
constexpr const char* kErase = "\r\x1b[K";

bool is_terminal() {
  const char* kind = secure_getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

void print_message(std::string_view message) {
  std::fputs(fmt::format("{}{}\n", is_terminal() ? kErase : "", message).c_str(), stderr);
}

ProgressLine::ProgressLine() {
  if (is_terminal())
    thread_ = std::jthread([this](const std::stop_token& stop) { keep_drawing(stop); });
}

void ProgressLine::show(std::string_view work) {
  const std::scoped_lock lock(mutex_);
  work_ = work;
  if (work.empty() && std::exchange(is_drawn_, false)) std::fputs(kErase, stderr);
}

void ProgressLine::keep_drawing(const std::stop_token& stop) {
  const Stopwatch stopwatch;
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) {
    if (work_.empty() || stopwatch.seconds() < kQuietSeconds) continue;
    std::fputs(fmt::format("{}{:.1f} s: {}", kErase, stopwatch.seconds(), work_).c_str(), stderr);
    is_drawn_ = true;
  }
}

}  // namespace brz::cli
