// GPUs for tests: the test driver's, or with BRAZE_TEST_REAL_GPU=1 those of this machine.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "tests/sim/control.h"

namespace brz::testing {

/// Starts the test driver afresh, and makes Braze forget all that it knew of it. No executor that
/// uses a GPU may be alive at that time.
class TestGpus {
 public:
  /// Compute capabilities, such as "80,90". Real GPUs are taken as they come.
  explicit TestGpus(const char* capabilities = "80");
  explicit TestGpus(const SimCudaConfig& config);

  /// Whether the GPUs are the test driver's. A test that needs that has the tag [sim].
  static bool simulated();

  int count() const;
  /// For these GPUs. Nodes that request no device go to `cuda:0`.
  CompileOptions compile_options() const;

  /// What the driver found wrong with Braze's calls and kernels. A real one finds nothing.
  int64_t violations() const;
  std::string last_violation() const;

  // These throw on real GPUs.
  SimCudaCounters counters() const;
  int64_t launches() const { return counters().launches; }
  int64_t calls_of(const char* function) const;
  /// What the kernels that `action` runs do, and their global memory traffic.
  std::vector<SimCudaLaunch> measure(const std::function<void()>& action) const;
  int64_t bytes_moved_by(const std::function<void()>& action) const;
  /// Fails the `nth` call from now of `function`, or of any if that is null.
  void fail_call(const char* function, int64_t nth, int code) const;
  /// What is still allocated, loaded or pushed. Empty if nothing is.
  std::string leaks() const;
};

}  // namespace brz::testing
