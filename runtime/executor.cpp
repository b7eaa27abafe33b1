#include "runtime/executor.h"

#include <algorithm>

#include "ir/strings.h"
#include "runtime/cpu/available_threads.h"
#include "runtime/cpu/host_run.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/device_program.h"
#include "runtime/gpu_execution.h"
#include "runtime/report.h"

namespace brz {

struct Executor::State {
  State(Executable executable, ExecutorOptions chosen)
      : options(std::move(chosen)),
        program(std::move(executable), options.fault),
        interpreter(program.graph()),
        pool(ThreadPool::shared(options.threads > 0 ? options.threads : available_threads())),
        results(program.graph()),
        buffers(program.graph()) {}

  std::vector<Tensor> run(std::span<const Tensor> inputs, RunContext& host, Destinations wanted) {
    if (gpus) return gpus->run(inputs, host, wanted);
    const auto is_on_gpu = [](const Tensor& input) { return cuda::callers_gpu(input) >= 0; };
    return std::ranges::any_of(inputs, is_on_gpu) ? interpreter.run(cuda::on_host(inputs), host)
                                                  : interpreter.run(inputs, host);
  }

  void announce_load_failures() const {
    std::string failure = program.failure_summary();
    if (gpus && !gpus->load_failure().empty()) {
      failure += (failure.empty() ? "" : "; ") + gpus->load_failure();
    }
    if (failure.empty()) return;
    if (!options.fallback) fail_internal("{}, and fallback is off", failure);
    if (options.warn) options.warn(failure + "; the interpreter takes over that work, more slowly");
  }

  ExecutorOptions options;
  LoadedProgram program;
  Interpreter interpreter;  // for the runs that use no GPU
  std::shared_ptr<ThreadPool> pool;
  WorkspacePool workspaces;
  ResultMemory results;
  BufferPlan buffers;
  std::optional<GpuExecution> gpus;
};

Executor::Executor(Executable executable, const ExecutorOptions& options,
                   const std::function<void()>& poll)
    : state_(std::make_unique<State>(std::move(executable), options)) {
  State& state = *state_;
  Workspace workspace;
  HostRun run(state.program, *state.pool, workspace, state.results, poll);
  if (options.watch) run.watch = &state.options.watch;
  if (!cuda::gpus_used(state.program.executable()).empty()) {
    state.gpus.emplace(state.program.executable(), state.interpreter, state.buffers, state.results,
                       state.options, run);
  }
  state.announce_load_failures();
  if (!state.gpus || !state.gpus->is_loaded()) state.interpreter.prepare(run);
}

Executor::~Executor() = default;

const Graph& Executor::graph() const { return state_->program.graph(); }

std::vector<Tensor> Executor::run(std::span<const Tensor> inputs, const std::function<void()>& poll,
                                  std::span<const Tensor* const> destinations,
                                  int output_gpu) const {
  const Destinations wanted(state_->buffers, destinations, output_gpu);
  std::unique_ptr<Workspace> workspace = state_->workspaces.take();
  HostRun run(state_->program, *state_->pool, *workspace, state_->results, poll, wanted);
  if (state_->options.watch) run.watch = &state_->options.watch;
  std::vector<Tensor> results = state_->run(inputs, run, wanted);
  state_->workspaces.give_back(std::move(workspace));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor* place = destinations.empty() ? nullptr : destinations[i];
    if (place != nullptr && place->data() == results[i].data()) continue;
    if (cuda::callers_gpu(results[i]) >= 0) continue;
    if (results[i].owner().use_count() != 1) results[i] = deep_copy(results[i]);
  }
  return results;
}

int Executor::best_gpu_for(size_t input) const {
  const State& state = *state_;
  const bool may_stay =
      state.gpus && state.buffers.only_transfers(input) && state.gpus->is_loaded();
  return may_stay ? state.buffers.first_gpu(input) : -1;
}

void Executor::free_idle_memory() const {
  state_->workspaces.free_idle();
  state_->results.free_idle();
}

std::vector<ClusterReport> Executor::report(const std::string& why_no_code) const {
  const State& state = *state_;
  const auto failure_of = [&](const Node& node) -> std::string {
    if (state.gpus && node.origin.device.is_gpu()) return state.gpus->failure_of(node);
    return node.op == Op::fusion ? state.program.failure_of(node) : "";
  };
  return report_clusters(state.program.executable(), failure_of, why_no_code);
}

}  // namespace brz
