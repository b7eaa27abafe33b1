// Ends the process if a step outlasts `--timeout`. Neither a kernel nor a pass can be stopped
// midway.
#pragma once

#include <future>
#include <thread>

#include "cli/arguments.h"

namespace brz::cli {

/// Watches for as long as it lives, and does nothing without a timeout.
class Watchdog {
 public:
  enum class Step { loading, running };

  Watchdog(const Arguments& arguments, Step step);
  ~Watchdog() { done_.set_value(); }

 private:
  std::promise<void> done_;
  std::jthread thread_;
};

}  // namespace brz::cli
