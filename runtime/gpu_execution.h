// Runs an executable on its GPUs, and tells when the host has to take over.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "interpreter/interpreter.h"
#include "runtime/caller_buffers.h"
#include "runtime/cpu/result_memory.h"
#include "runtime/executor.h"

namespace brz {

/// The inputs of a run that the host takes over from the GPUs. `growth` may be null.
std::vector<Tensor> inputs_for_host(std::span<const Tensor> inputs, Growth* growth);

/// The host needs no other graph and no compiler to take over: with no GPU to run on, a transfer
/// is its operand, and the interpreter steps into the GPUs' clusters.
class GpuExecution {
 public:
  /// Loads the kernels and uploads the weights. Keeps references to all but `host`.
  GpuExecution(const Executable& executable, const Interpreter& host_interpreter,
               const BufferPlan& buffers, ResultMemory& host_memory, const ExecutorOptions& options,
               RunContext& host);

  /// What failed while loading. Empty if nothing did.
  const std::string& load_failure() const { return load_failure_; }
  bool is_loaded() const { return loaded() != nullptr; }

  /// Whether the latest run was left to the host.
  bool is_on_host() const;

  /// For many threads at once. It gives nothing if the host has to take over.
  std::optional<std::vector<Tensor>> run(std::span<const Tensor> inputs, RunContext& host,
                                         Destinations destinations);

  /// Gives the updates their new values. If they cannot all be launched, it gives them host copies
  /// of their operands as they were instead.
  void apply(std::span<Update* const> updates, RunContext& host,
             const PendingUpdates::OnDamage& on_damage);

  /// Why a GPU's cluster or fusion ran on the host in the latest run; empty if it did not.
  std::string failure_of(const Node& node) const;

 private:
  struct Loaded;

  std::shared_ptr<Loaded> loaded() const;
  void fall_back(const std::string& cause, bool for_good);

  const Interpreter& host_interpreter_;
  const BufferPlan& buffers_;
  ResultMemory& host_memory_;
  const ExecutorOptions& options_;
  std::string load_failure_;

  mutable std::mutex mutex_;
  std::shared_ptr<Loaded> loaded_;  // null once the GPUs are given up
  std::string why_on_host_;         // of the latest run
  bool warned_ = false;
};

}  // namespace brz
