// The programs that a session has built, for any number of threads.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "session/program_builder.h"

namespace brz {

class ProgramCache {
 public:
  /// A program that serves the call, or null.
  std::shared_ptr<const Program> find(const std::vector<std::string>& fetches, Arguments arguments);
  /// May drop the program that was used longest ago. A run of that one goes on.
  void insert(std::shared_ptr<const Program> program);
  /// Does nothing if `old` is gone.
  void replace(const Program& old, const std::shared_ptr<const Program>& program);
  /// The program that was found or inserted last, or null.
  std::shared_ptr<const Program> latest() const;
  std::vector<std::shared_ptr<const Program>> all() const;

 private:
  // Each program holds packed weights of its own.
  static constexpr size_t kCapacity = 16;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<const Program>> programs_;  // the latest first
};

}  // namespace brz
