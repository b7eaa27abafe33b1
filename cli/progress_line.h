// One line on a terminal's stderr, which tells what a long compile is busy with.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace brz::cli {

/// Prints a line to stderr, over the progress line if there is one.
void print_message(std::string_view message);

class ProgressLine {
 public:
  /// Shows nothing unless stderr is a terminal.
  ProgressLine();

  /// "" erases the line.
  void show(std::string_view work);

 private:
  void keep_drawing(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string work_;
  bool is_drawn_ = false;
  std::jthread thread_;
};

}  // namespace brz::cli
