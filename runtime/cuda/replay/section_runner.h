// Runs one section: by a plan where its sizes have come before, and otherwise step by step.
#pragma once

#include <deque>
#include <mutex>

#include "runtime/cuda/replay/plan.h"

namespace brz::cuda {

/// For many threads at once.
class SectionRunner {
 public:
  /// Keeps references to `region`, which the section is part of, and to `kernels`.
  SectionRunner(Section section, interpreter::PlannedRegion& region, const LoadedKernels& kernels);
  ~SectionRunner() { forget_plans(); }

  /// Runs the host's steps before the section, and then the section.
  void run(interpreter::Walker& walker, DeviceRun& run);
  void forget_plans();

 private:
  /// All that a recording depends on.
  using Key = std::vector<int64_t>;

  std::vector<Tensor> gather_inputs(const interpreter::Walker& walker, DeviceRun& run) const;
  std::vector<bool> outputs_that_stay(const Destinations& destinations) const;
  std::optional<Key> key_of(std::span<const Tensor> inputs, const Bindings& sizes,
                            const std::vector<bool>& stays_on_gpu) const;
  bool was_walked(const Key& key);
  void note_walk(Key key);

  void walk(std::vector<Tensor> inputs, interpreter::Walker& walker, DeviceRun& run) const;
  void replay(Plan& plan, std::span<const Tensor> inputs, interpreter::Walker& walker,
              DeviceRun& run);
  void download(interpreter::Walker& walker, DeviceRun& run) const;

  const Section section_;
  interpreter::PlannedRegion& region_;
  Gpu* gpu_;  // null unless the section uses one alone
  Allowance allowance_;
  std::mutex mutex_;
  std::deque<Key> walked_;  // the keys of the last runs without a plan; the latest come last
};

}  // namespace brz::cuda
