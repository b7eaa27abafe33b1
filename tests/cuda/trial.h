// A graph, compiled once for GPUs and then loaded and run many times.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/gpus.h"
#include "tests/support/tensors.h"

namespace brz::testing {

/// Weights, and two kernels at least on `cuda:0`.
extern const char* const kLayer;
/// The same input. Goes from `cuda:0` to `cuda:1`, to the host, and back to `cuda:0`.
extern const char* const kTour;
/// The same input. Enough kernels for a graph, and three outputs.
extern const char* const kNetwork;
/// For those three.
std::vector<Tensor> rows(int64_t count);

/// A copy in memory of its own on `cuda:0`, as a caller would give it.
Tensor on_gpu(const Tensor& tensor);

/// What the test driver's counters gain while `action` runs.
struct Cost {
  int64_t calls;  // beside copies
  int64_t copies;
  int64_t waits;
  int64_t captures;
  int64_t graph_launches;
  int64_t kernels;
  int64_t bytes_to_device;
  int64_t bytes_within_device;
};
Cost cost_of(const TestGpus& gpus, const std::function<void()>& action);

inline constexpr int kInvalidValue = 1;
inline constexpr int kOutOfMemory = 2;
inline constexpr int kIllegalAddress = 700;

class Trial {
 public:
  /// `text` is the text form from its first parenthesis on.
  Trial(const std::string& text, const CompileOptions& options);

  /// To be tampered with before `load`.
  Executable& executable() { return compiled_; }

  /// Ends the executor before it, and forgets its warnings.
  void load(ExecutorOptions options = {.threads = 1});
  void unload() { executor_.reset(); }
  const Executor& executor() const { return *executor_; }

  /// How a run differs from the interpreter's on the graph as it was written; empty if it agrees.
  std::string error_of_run(const std::vector<Tensor>& inputs) const;

  /// The same for results that the caller has got, wherever they and the inputs lie.
  std::string error_of(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs) const;

  const std::vector<std::string>& warnings() const { return warnings_; }
  /// From the report, sorted: `cpu interpreted, cuda:0 compiled`.
  std::string placement() const;

 private:
  std::unique_ptr<Graph> graph_;
  Executable compiled_;
  std::unique_ptr<Executor> executor_;
  std::mutex mutex_;
  std::vector<std::string> warnings_;
};

inline const ExecutorOptions kNoFallback = {.threads = 1, .fallback = false};

}  // namespace brz::testing
