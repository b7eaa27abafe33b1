// A graph that is compiled for `cuda:0` with fallback off, and what its runs have used.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/support/compiled.h"
#include "tests/support/gpus.h"
#include "tests/support/tensors.h"

namespace brz::testing {

class OnGpu {
 public:
  struct Options {
    const char* capability = "80";  // of the test driver's GPU
    int processors = 0;             // that the compiler is told of; 0 for the GPU's own
    bool allow_tf32 = false;
  };

  /// Keeps a reference to `graph`.
  OnGpu(const Graph& graph, const Options& options);

  const TestGpus& gpus() const { return gpus_; }
  const Graph& lowered() const { return executor_->graph(); }
  std::vector<Tensor> run(const std::vector<Tensor>& inputs);
  /// Compares a run with the interpreter's.
  void check(const std::vector<Tensor>& inputs, Tolerance tolerance);
  /// The kernels of the variants that no run's sizes have chosen. Empty if there are none.
  std::string unused_variants() const;

 private:
  struct Choice {
    std::vector<DeviceVariant> variants;
    std::string name;
    std::set<size_t> used;
  };

  const Graph& graph_;
  TestGpus gpus_;
  std::vector<Choice> choices_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace brz::testing
