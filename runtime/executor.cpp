#include "runtime/executor.h"

#include <algorithm>
#include <atomic>

#include "interpreter/planned_region.h"
#include "ir/strings.h"
#include "runtime/cpu/host_run.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/loaded_kernels.h"
#include "runtime/gpu_execution.h"
#include "runtime/growth.h"
#include "runtime/report.h"
#include "support/machine/available_threads.h"

namespace brz {
namespace {

int64_t total_bytes(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes();
  return bytes;
}

}  // namespace

struct Executor::State {
  State(Executable executable, ExecutorOptions chosen)
      : options(std::move(chosen)),
        loaded(std::move(executable), options.fault),
        interpreter(loaded.graph()),
        pool(ThreadPool::shared(options.threads > 0 ? options.threads : available_threads())),
        results(loaded.graph()),
        buffers(loaded.graph()),
        // A cluster that is stepped through makes its results in new memory, room and all.
        growth(loaded.failure_summary().empty() && !options.watch ? GrowthPlan(loaded.graph())
                                                                  : GrowthPlan()) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs, RunContext& host, Destinations wanted,
                          const std::function<void()>& poll) {
    if (gpus) {
      if (auto results = gpus->run(inputs, host, wanted)) return std::move(*results);
      const std::vector<Tensor> on_host = inputs_for_host(inputs, wanted.growth);
      if (options.make_host_executor) return host_executor(poll).run(on_host, poll);
      return interpreter.run(on_host, host);
    }
    const auto is_on_gpu = [](const Tensor& input) { return cuda::callers_gpu(input) >= 0; };
    return std::ranges::any_of(inputs, is_on_gpu) ? interpreter.run(cuda::on_host(inputs), host)
                                                  : interpreter.run(inputs, host);
  }

  void attach_watches(HostRun& run) const {
    if (options.watch) run.watch = &options.watch;
    if (options.entry_watch) run.entry_watch = &options.entry_watch;
  }

  const Executor& host_executor(const std::function<void()>& poll) {
    making_host_executor.run([&] {
      owned_host_executor = options.make_host_executor(poll);
      ready_host_executor = owned_host_executor.get();
    });
    return *ready_host_executor;
  }

  /// Whether it is known before any run that compiled code on the host will do the GPUs' work.
  bool needs_host_executor() const {
    return gpus && !gpus->is_loaded() && options.make_host_executor;
  }

  void announce_load_failures() const {
    std::string failure = loaded.failure_summary();
    if (gpus && !gpus->load_failure().empty()) {
      failure += (failure.empty() ? "" : "; ") + gpus->load_failure();
    }
    if (failure.empty()) return;
    if (!options.fallback) fail_internal("{}, and fallback is off", failure);
    if (!options.warn) return;
    options.warn(failure + (needs_host_executor()
                                ? "; the host takes over from now on"
                                : "; the interpreter takes over that work, more slowly"));
  }

  ExecutorOptions options;
  LoadedExecutable loaded;
  Interpreter interpreter;  // for the runs that use no GPU
  std::shared_ptr<ThreadPool> pool;
  WorkspacePool workspaces;
  ResultMemory results;
  BufferPlan buffers;
  GrowthPlan growth;
  std::optional<GpuExecution> gpus;
  interpreter::Once making_host_executor;
  std::shared_ptr<const Executor> owned_host_executor;
  std::atomic<const Executor*> ready_host_executor = nullptr;
};

Executor::Executor(Executable executable, const ExecutorOptions& options,
                   const std::function<void()>& poll)
    : state_(std::make_unique<State>(std::move(executable), options)) {
  State& state = *state_;
  Workspace workspace;
  HostRun run(state.loaded, *state.pool, workspace, state.results, poll);
  state.attach_watches(run);
  if (!cuda::gpus_used(state.loaded.executable()).empty()) {
    state.gpus.emplace(state.loaded.executable(), state.interpreter, state.buffers, state.results,
                       state.options, run);
  }
  state.announce_load_failures();
  if (state.needs_host_executor()) {
    state.host_executor(poll);
  } else if (!state.gpus || !state.gpus->is_loaded()) {
    state.interpreter.prepare(run);
    if (!state.loaded.executable().compiled)
      interpreter::align_kept_values(state.interpreter.planned_body());
  }
}

Executor::~Executor() = default;

const Graph& Executor::graph() const { return state_->loaded.graph(); }

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs, const std::function<void()>& poll,
                                  std::span<const Tensor* const> destinations, int output_gpu,
                                  Growth* growth) const {
  Destinations wanted(state_->buffers, destinations, output_gpu);
  wanted.growth = growth;
  std::unique_ptr<Workspace> workspace = state_->workspaces.take();
  HostRun run(state_->loaded, *state_->pool, *workspace, state_->results, poll, wanted);
  state_->attach_watches(run);
  std::vector<Tensor> results = state_->run(inputs, run, wanted, poll);
  // A run that has missed its deadline in its last step has missed it all the same.
  run.poll();
  state_->workspaces.give_back(std::move(workspace));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor* place = destinations.empty() ? nullptr : destinations[i];
    if (place != nullptr && place->data() == results[i].data()) continue;
    if (cuda::callers_gpu(results[i]) >= 0 || (growth != nullptr && growth->is_lent(i))) continue;
    if (results[i].owner().use_count() != 1) results[i] = deep_copy(results[i]);
  }
  if (state_->options.note_demand) {
    state_->options.note_demand(run.largest_request() + total_bytes(inputs) + total_bytes(results));
  }
  return results;
}

const GrowthPlan& Executor::growth_plan() const { return state_->growth; }

int Executor::best_gpu_for(size_t input) const {
  const State& state = *state_;
  const bool may_stay =
      state.gpus && state.buffers.only_transfers(input) && state.gpus->is_loaded();
  return may_stay ? state.buffers.first_gpu(input) : -1;
}

std::vector<Tensor> Executor::tensors_in_use() const {
  return interpreter::tensors_read_after_preparing(state_->interpreter.planned_body());
}

void Executor::free_idle_memory() const {
  if (const Executor* host = state_->ready_host_executor) host->free_idle_memory();
  state_->workspaces.free_idle();
  state_->results.free_idle();
}

std::vector<ClusterReport> Executor::report(const std::string& why_no_code) const {
  const State& state = *state_;
  if (const Executor* host = state.ready_host_executor; host != nullptr && state.gpus->is_on_host())
    return host->report();
  const auto failure_of = [&](const Node& node) -> std::string {
    if (state.gpus && node.origin.device.is_gpu()) return state.gpus->failure_of(node);
    return node.op == Op::fusion ? state.loaded.failure_of(node) : "";
  };
  return report_clusters(state.loaded.executable(), failure_of, why_no_code);
}

}  // namespace brz
