#include "runtime/gpu_execution.h"

#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/replay/section_runner.h"
#include "runtime/gpu_updates.h"
#include "runtime/growth.h"

namespace brz {
namespace {

constexpr const char* kFalseBadIndex =
    "a GPU's kernel met an index out of range, where the interpreter meets none";

/// Calls `body`, and waits for the GPUs.
template <class Body>
void run_on_gpus(cuda::DeviceRun&& run, const Body& body) {
  run.kernels().require_usable();
  try {
    body(run);
    run.complete();
  } catch (const cuda::Failure& failure) {
    throw cuda::Failure(failure.what() + run.blame());
  }
}

/// Makes the results that are on a GPU fit to outlive the run.
void keep_results(const Graph& graph, const BufferPlan& buffers, std::vector<Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    if (cuda::gpu_of(result) == cuda::kHost) continue;
    const bool is_variable = graph.output_roles[i] == Role::variable;
    if (cuda::is_immediate(result)) {
      result = cuda::value_of_immediate(result);
    } else if (cuda::callers_gpu(result) < 0) {
      const cuda::KeptAs role =
          buffers.is_made_anew(i) ? cuda::KeptAs::variable : cuda::KeptAs::read_only_variable;
      result = cuda::keep_on_gpu(result, is_variable ? role : cuda::KeptAs::result);
    } else if (is_variable && !cuda::is_variable(result)) {
      // The variable's new value is one of the inputs, whose memory the caller may change later.
      result = cuda::on_host(result);
    }
  }
}

}  // namespace

std::vector<Tensor> inputs_for_host(std::span<const Tensor> inputs, Growth* growth) {
  return growth != nullptr ? cuda::on_host(growth->withdraw(inputs)) : cuda::on_host(inputs);
}

struct GpuExecution::Loaded {
  Loaded(const Executable& executable, const InjectedFault& fault, RunContext& host)
      : graph(*executable.graph),
        kernels(executable, fault, host),
        sections(graph),
        interpreter(graph, sections.order()) {
    for (cuda::Section& section : sections.describe(interpreter.planned_body().body))
      runners.emplace_back(std::move(section), interpreter.planned_body(), kernels);
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs, cuda::DeviceRun& run) {
    if (run.watch != nullptr) return interpreter.run(inputs, run);
    return interpreter.run(inputs, run, [&](interpreter::Walker& walker) {
      for (cuda::SectionRunner& runner : runners) runner.run(walker, run);
    });
  }

  void free_idle_memory() {
    for (cuda::SectionRunner& runner : runners) runner.forget_plans();
    kernels.free_idle_memory();
  }

  const Graph& graph;
  cuda::LoadedKernels kernels;
  cuda::Sections sections;
  /// It keeps the weights in the GPUs' memory, so it must be destroyed before `kernels`.
  Interpreter interpreter;
  std::deque<cuda::SectionRunner> runners;
  GpuUpdates updates;
};

GpuExecution::GpuExecution(const Executable& executable, const Interpreter& host_interpreter,
                           const BufferPlan& buffers, ResultMemory& host_memory,
                           const ExecutorOptions& options, RunContext& host)
    : host_interpreter_(host_interpreter),
      buffers_(buffers),
      host_memory_(host_memory),
      options_(options) {
  try {
    auto loaded = std::make_shared<Loaded>(executable, options.fault, host);
    load_failure_ = loaded->kernels.failure_summary();
    if (loaded->kernels.all_failed()) throw cuda::Failure(load_failure_);
    run_on_gpus({loaded->kernels, host, host_memory},
                [&](RunContext& run) { loaded->interpreter.prepare(run); });
    // The idle memory held the weights before they were packed, and no run needs that much.
    loaded->kernels.free_idle_memory();
    loaded_ = std::move(loaded);
  } catch (const cuda::Failure& failure) {
    load_failure_ = why_on_host_ = failure.what();
  } catch (const cuda::BadIndex&) {
    host_interpreter.prepare(host);
    load_failure_ = why_on_host_ = kFalseBadIndex;
  }
}

std::shared_ptr<GpuExecution::Loaded> GpuExecution::loaded() const {
  const std::scoped_lock lock(mutex_);
  return loaded_;
}

bool GpuExecution::is_on_host() const {
  const std::scoped_lock lock(mutex_);
  return !why_on_host_.empty();
}

std::optional<std::vector<Tensor>> GpuExecution::run(std::span<const Tensor> inputs,
                                                     RunContext& host, Destinations destinations) {
  std::vector<Tensor> results;
  if (const std::shared_ptr<Loaded> gpus = loaded()) {
    std::vector<Tensor> usable(inputs.begin(), inputs.end());
    for (size_t i = 0; i < usable.size(); ++i) {
      const int gpu = cuda::callers_gpu(usable[i]);
      if (gpu >= 0 && !(buffers_.only_transfers(i) && gpus->kernels.uses(gpu)))
        usable[i] = cuda::on_host(usable[i]);
    }
    try {
      run_on_gpus({gpus->kernels, host, host_memory_, destinations},
                  [&](cuda::DeviceRun& run) { results = gpus->run(usable, run); });
      keep_results(gpus->graph, buffers_, results);
      const std::scoped_lock lock(mutex_);
      if (loaded_) why_on_host_.clear();
      return results;
    } catch (const cuda::Failure& failure) {
      results.clear();
      gpus->free_idle_memory();
      fall_back(failure.what(), /*for_good=*/!gpus->kernels.is_usable());
    } catch (const cuda::BadIndex&) {
      // The interpreter should meet the same index, and throw an error that names it and the node.
      results = host_interpreter_.run(inputs_for_host(inputs, destinations.growth), host);
      fall_back(kFalseBadIndex, /*for_good=*/false);
      return results;
    }
  }
  return std::nullopt;
}

void GpuExecution::apply(std::span<Update* const> updates, RunContext& host,
                         const PendingUpdates::OnDamage& on_damage) {
  UpdateProgress progress;
  const auto report_damage = [&] {
    for (Update* update : updates) update->new_values.clear();
    for (const Update* update : progress.scattered) {
      on_damage(update->old_value(0),
                [kept = *update] { return kept.undone(cuda::on_host(kept.operands)); });
    }
  };
  if (const std::shared_ptr<Loaded> gpus = loaded()) {
    try {
      run_on_gpus({gpus->kernels, host, host_memory_},
                  [&](cuda::DeviceRun& run) { gpus->updates.launch(updates, run, progress); });
      return;
    } catch (const cuda::Failure& failure) {
      const bool is_lost = !gpus->kernels.is_usable();
      // Only the wait has failed then, and the run has waited again as it ended.
      if (progress.is_final && !is_lost) return;
      report_damage();
      fall_back(failure.what(), is_lost);
      if (is_lost) fail_internal("{}, while it updated variables", failure.what());
    } catch (...) {
      report_damage();
      throw;
    }
  }
  for (Update* update : updates) {
    update->operands = cuda::on_host(update->operands);
    if (std::ranges::count(progress.scattered, update) > 0)
      update->operands[update->fusion().integers("overwrites")[0]] =
          update->undone(update->operands);
  }
}

void GpuExecution::fall_back(const std::string& cause, bool for_good) {
  if (!options_.fallback) fail_internal("{}, and fallback is off", cause);
  std::unique_lock lock(mutex_);
  if (loaded_) why_on_host_ = cause;
  const bool is_news = for_good ? loaded_ != nullptr : !warned_;
  warned_ = true;
  // `run` holds another reference, so the loaded code is not destroyed under the lock.
  if (for_good) loaded_.reset();
  lock.unlock();
  if (!is_news || !options_.warn) return;
  options_.warn(fmt::format("{}; the host takes over {}{}", cause,
                            for_good ? "from now on" : "each call that fails so",
                            options_.make_host_executor ? "" : ", more slowly"));
}

std::string GpuExecution::failure_of(const Node& node) const {
  const std::scoped_lock lock(mutex_);
  if (!why_on_host_.empty() || node.op != Op::fusion) return why_on_host_;
  return loaded_->kernels.fusion(node).kernel->failure;
}

}  // namespace brz
