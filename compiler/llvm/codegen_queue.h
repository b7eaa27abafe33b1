// Compiles functions in parallel, and survives LLVM's fatal errors.
//
// At a fatal error LLVM ends the process once its handler returns, and it cannot be unwound. So all
// of LLVM's work is done on threads of the queue's own, and the handler records the error and parks
// its thread for good. That leaks the thread and one module.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "compiler/llvm/codegen.h"

namespace brz {

class CodegenQueue {
 public:
  CodegenQueue(const HostTarget& target, int threads);
  ~CodegenQueue();

  /// Starts the job in the background. Returns the position of its result.
  size_t submit(CodegenJob job);

  /// Waits for all jobs. The image of one that failed holds the cause. `poll`, if given, is
  /// called every so often with the number of jobs that have started, and throws to end the wait.
  std::vector<CodegenResult> finish(const std::function<void(size_t)>& poll = {});

 private:
  class Shared;
  std::unique_ptr<Shared> shared_;
};

}  // namespace brz
