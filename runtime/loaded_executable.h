// An executable whose host code is in memory, and the record of what failed on the way there.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/guard_pages.h"
#include "runtime/cpu/abi.h"
#include "runtime/cpu/loaded_images.h"
#include "runtime/executable.h"
#include "runtime/fault.h"
#include "runtime/updates.h"

namespace brz {

class LoadedExecutable {
 public:
  /// With `defers_updates`, and unless something fails to load, runs skip the clusters that update
  /// variables in place.
  LoadedExecutable(Executable executable, const InjectedFault& fault, bool defers_updates = false);

  struct Fusion {
    const KernelCall* call;
    /// Its `inner_requirements`, to check when it is launched without an entry function.
    std::vector<Requirement> requirements;
  };

  struct Cluster {
    const ClusterEntry* entry;
    EntryFunction function;
  };

  const Executable& executable() const { return executable_; }
  const Graph& graph() const { return *executable_.graph; }
  const KernelFunction* kernels() const { return kernels_.data(); }
  const UpdatePlan& updates() const { return updates_; }
  std::optional<Guard> guard() const { return guard_; }

  /// Null if the node must be interpreted.
  const Fusion* find_fusion(const Node& node) const;
  /// Null if the node must be run step by step, as it must if one of its kernels failed.
  const Cluster* find_cluster(const Node& node) const;

  /// Why a fusion on the host has no kernel; empty if it has one.
  const std::string& failure_of(const Node& fusion) const;
  /// What failed, and its first cause. Empty if nothing did.
  const std::string& failure_summary() const { return summary_; }

 private:
  void load_kernels(const InjectedFault& fault);
  void load_clusters(const std::vector<const Node*>& clusters);
  /// A kernel of the call or its special cases that has failed, if any has.
  int worst_kernel(const KernelCall& call) const;
  void summarize_kernel_failures();

  Executable executable_;
  std::optional<Guard> guard_ = requested_guard();
  std::unique_ptr<LoadedImages> images_;
  std::vector<KernelFunction> kernels_;
  std::vector<std::string> failures_;  // by kernel
  std::unordered_map<const Node*, Fusion> fusions_;
  std::unordered_map<const Node*, Cluster> clusters_;
  std::string summary_;
  UpdatePlan updates_;
};

}  // namespace brz
