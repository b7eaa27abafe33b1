// An executable's device kernels, loaded on the GPUs that run them.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "interpreter/interpreter.h"
#include "runtime/cuda/gpu.h"
#include "runtime/executable.h"
#include "runtime/fault.h"

namespace brz::cuda {

/// The numbers of the GPUs that the executable needs, in ascending order.
std::vector<int> gpus_used(const Executable& executable);

class LoadedKernels {
 public:
  /// One kernel on one GPU.
  struct Kernel {
    Kernel(const DeviceImage& source, int position, Gpu& home)
        : image(source), number(position), gpu(home), module(home.context()) {}

    const DeviceImage& image;
    int number;
    Gpu& gpu;
    Owned<ModuleHandle, &Api::unload_module> module;
    FunctionHandle function = nullptr;
    std::string failure;  // why it must be interpreted; empty if it need not
  };

  struct Fusion {
    const KernelCall* call;
    /// The first of the fusion's kernels that failed, or else the one that it is named after.
    const Kernel* kernel;
    std::vector<Requirement> requirements;  // of the nodes in it
  };

  /// Loads on the threads of `host`. A kernel that is refused is recorded, and a GPU that cannot be
  /// used at all is a Failure. Keeps a reference to `executable`.
  LoadedKernels(const Executable& executable, const InjectedFault& fault, RunContext& host);
  LoadedKernels(const LoadedKernels&) = delete;
  LoadedKernels& operator=(const LoadedKernels&) = delete;
  ~LoadedKernels() { free_idle_memory(); }

  bool uses(int index) const { return gpus_.contains(index); }
  Gpu& gpu(int index) const { return *gpus_.at(index); }
  const Fusion& fusion(const Node& node) const { return fusions_.at(&node); }

  const Kernel& kernel(int number, int gpu) const { return *numbered_.at({number, gpu}); }

  /// Throws a Failure if one of its GPUs is out of use.
  void require_usable() const;
  bool is_usable() const;
  void free_idle_memory() const;

  /// What failed, and its first cause. Empty if nothing did.
  const std::string& failure_summary() const { return summary_; }
  bool all_failed() const { return failures_ > 0 && failures_ == std::ssize(kernels_); }

 private:
  void list_kernels(const Executable& executable);
  void summarize_failures(const Graph& graph);

  std::map<int, std::shared_ptr<Gpu>> gpus_;
  std::deque<Kernel> kernels_;
  std::map<std::pair<int, int>, const Kernel*> numbered_;  // by number and GPU
  std::unordered_map<const Node*, Fusion> fusions_;
  int64_t failures_ = 0;
  std::string summary_;
};

}  // namespace brz::cuda
