// Loads an executable and runs it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "interpreter/interpreter.h"
#include "runtime/cpu/entry_watch.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/executable.h"
#include "runtime/fault.h"
#include "runtime/updates.h"

namespace brz {

class Executor;
class Growth;
class GrowthPlan;

struct ExecutorOptions {
  /// Its argument is the `poll` of the run that needs the executor.
  using MakeExecutor = std::function<std::shared_ptr<const Executor>(const std::function<void()>&)>;

  int threads = 0;  // 0 for as many as the process may use
  ThreadPool::OpenMp open_mp;
  /// Whether the host takes over what failed to compile, load or run. Otherwise that is an error.
  bool fallback = true;
  InjectedFault fault;
  /// Gets one message for all that failed to load, one from the first run that fails on a GPU, and
  /// one more if a later run loses a GPU for good.
  std::function<void(const std::string&)> warn;
  /// If given, runs go kernel by kernel and show it each one, even those that pack weights at load.
  KernelWatch watch;
  /// For code that was compiled with `times_fusions`. If it is given, entry functions run in spite
  /// of `watch`, which then sees only what is outside them.
  EntryWatch entry_watch;
  /// If given, it makes the same graph for the CPU alone when a GPU first fails. The host then
  /// takes over with that, and not with the interpreter.
  MakeExecutor make_host_executor;
  /// If given, it is called after each run with roughly the bytes of host memory that the run used.
  std::function<void(int64_t)> note_demand;
  /// Whether each run is given `Carried::updates`.
  bool defers_updates = false;
  HostFunctions host_functions;  // may be empty
};

/// What a session keeps from call to call, and has a run change in place.
struct Carried {
  Growth* growth = nullptr;  // the inputs that were lent to it grow in place
  /// The results that these updates make are left empty.
  PendingUpdates* updates = nullptr;
};

struct ClusterReport {
  std::string device;
  bool compiled = false;
  std::optional<std::string> reason;  // why it is interpreted
  std::vector<std::string> nodes;
  std::vector<std::string> ops;
};

class Executor {
 public:
  /// Loads the code, and packs and uploads the weights. `poll` is as for `run`.
  Executor(Executable executable, const ExecutorOptions& options,
           const std::function<void()>& poll = {});
  ~Executor();

  const Graph& graph() const;

  /// Many threads may call this at once. Each result owns its elements. `poll`, if given, is called
  /// on this thread every so often, and throws to end the run. Inputs and destinations may be the
  /// caller's tensors on GPUs. The new value of a variable stays where it was computed.
  ///
  /// `destinations`, if given, has a tensor or null for each result. Where it can, the run makes a
  /// result in that memory, which must overlap no input; the result then has that address.
  /// Without those, a tensor that `cuda:output_gpu` has computed stays there where it can.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const std::function<void()>& poll = {},
                          std::span<const Tensor* const> destinations = {}, int output_gpu = -1,
                          Carried carried = {}) const;

  const GrowthPlan& growth_plan() const;

  /// The GPU on which an input would need no copy, or -1.
  int best_gpu_for(size_t input) const;

  /// The constants and packed weights that runs on the host may still read.
  std::vector<Tensor> tensors_in_use() const;

  /// Frees the host memory that is kept for later runs. What is in use now is not kept either.
  void free_idle_memory() const;

  /// What ran where in the latest run, or will in the first. Nodes that fell back are a cluster of
  /// their own. `why_no_code` is the reason for a graph that was not given to the compiler.
  std::vector<ClusterReport> report(const std::string& why_no_code = "interpret mode") const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace brz
