#include "runtime/executor.h"

#include <algorithm>
#include <atomic>

#include "interpreter/planned_region.h"
#include "ir/strings.h"
#include "runtime/cpu/host_run.h"
#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/loaded_kernels.h"
#include "runtime/fusions.h"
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

namespace {

std::shared_ptr<ThreadPool> pool_for(const ExecutorOptions& options) {
  const int threads = options.threads > 0 ? options.threads : available_threads();
  return options.open_mp.parallel != nullptr
             ? std::make_shared<ThreadPool>(threads, options.open_mp)
             : ThreadPool::shared(threads);
}

}  // namespace

struct Executor::State {
  State(Executable executable, ExecutorOptions chosen)
      : options(std::move(chosen)),
        loaded(std::move(executable), options.fault, options.defers_updates),
        interpreter(loaded.graph()),
        pool(pool_for(options)),
        results(loaded.graph()),
        buffers(loaded.graph()),
        // A cluster that is stepped through makes its results in new memory, room and all.
        growth(loaded.failure_summary().empty() && !options.watch ? GrowthPlan(loaded.graph())
                                                                  : GrowthPlan()) {}

  /// Nothing if the host's own executor has to take over, on `on_host`.
  std::optional<std::vector<Tensor>> run(std::span<const Tensor> inputs, RunContext& host,
                                         Destinations wanted, std::vector<Tensor>& on_host) {
    if (gpus) {
      if (auto results = gpus->run(inputs, host, wanted)) return results;
      on_host = inputs_for_host(inputs, wanted.growth);
      if (options.make_host_executor) return std::nullopt;
      return interpreter.run(on_host, host);
    }
    const auto is_on_gpu = [](const Tensor& input) { return cuda::callers_gpu(input) >= 0; };
    return std::ranges::any_of(inputs, is_on_gpu) ? interpreter.run(cuda::on_host(inputs), host)
                                                  : interpreter.run(inputs, host);
  }

  /// What can fail comes first, then what can be undone, and last what is final.
  void apply(std::span<Update> updates, const PendingUpdates::OnDamage& on_damage) {
    std::unique_ptr<Workspace> workspace = workspaces.take();
    const std::function<void()> no_poll;
    HostRun host(loaded, *pool, *workspace, results, no_poll);
    std::vector<Update*> on_cpu;
    std::vector<Update*> on_gpus;
    std::vector<Update*> left;
    for (Update& update : updates) {
      if (!is_gpu_fusion(update.fusion())) {
        update.operands = cuda::on_host(update.operands);
        host.prepare(*on_cpu.emplace_back(&update));
      } else if (cuda::callers_gpu(update.old_value(0)) >= 0) {
        on_gpus.push_back(&update);
      } else {
        left.push_back(&update);
      }
    }
    const auto interpret = [&](Update* update) {
      if (!update->new_values.empty()) return;
      update->new_values = interpret_region(update->cluster->regions.front(),
                                            cuda::on_host(update->operands), update->sizes, host);
    };
    std::ranges::for_each(left, interpret);
    if (!on_gpus.empty()) gpus->apply(on_gpus, host, on_damage);
    std::ranges::for_each(on_gpus, interpret);
    for (Update* update : on_cpu) host.finish(*update);
    workspaces.give_back(std::move(workspace));
  }

  void attach_hooks(HostRun& run) const {
    if (options.host_functions) run.functions = &options.host_functions;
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
  state.attach_hooks(run);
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
                                  Carried carried) const {
  Growth* const growth = carried.growth;
  Destinations wanted(state_->buffers, destinations, output_gpu);
  wanted.growth = growth;
  std::unique_ptr<Workspace> workspace = state_->workspaces.take();
  HostRun run(state_->loaded, *state_->pool, *workspace, state_->results, poll, wanted);
  state_->attach_hooks(run);
  std::vector<Tensor> on_host;
  std::optional<std::vector<Tensor>> made = state_->run(inputs, run, wanted, on_host);
  if (!made)
    return state_->host_executor(poll).run(on_host, poll, {}, -1, {nullptr, carried.updates});
  std::vector<Tensor> results = std::move(*made);
  // A run that has missed its deadline in its last step has missed it all the same.
  run.poll();
  state_->workspaces.give_back(std::move(workspace));
  for (size_t i = 0; i < results.size(); ++i) {
    const Tensor* place = i < destinations.size() ? destinations[i] : nullptr;
    if (place != nullptr && place->data() == results[i].data()) continue;
    if (cuda::callers_gpu(results[i]) >= 0 || (growth != nullptr && growth->is_lent(i))) continue;
    if (results[i].owner().use_count() != 1) results[i] = deep_copy(results[i]);
  }
  if (carried.updates != nullptr && !state_->loaded.updates().is_empty()) {
    carried.updates->updates = state_->loaded.updates().take(inputs, results);
    carried.updates->apply = std::bind_front(&State::apply, state_.get());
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
