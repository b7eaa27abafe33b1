#include "runtime/gpu_execution.h"

#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/device_run.h"

namespace brz {
namespace {

constexpr const char* kFalseBadIndex =
    "a GPU's kernel met an index out of range, where the interpreter meets none";

/// Calls `body` with a run's context, and waits for the GPUs.
template <class Body>
void run_on_gpus(const cuda::DeviceProgram& program, RunContext& host, Destinations destinations,
                 const Body& body) {
  program.require_usable();
  cuda::DeviceRun run(program, host, destinations);
  try {
    body(run);
    run.complete();
  } catch (const cuda::Failure& failure) {
    throw cuda::Failure(failure.what() + run.blame());
  }
}

void keep_variables(const Graph& graph, std::vector<Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (graph.output_roles[i] != Role::variable || cuda::MemoryPool::gpu_of(results[i]) < 0)
      continue;
    // One that is an input again may be memory that the caller goes on to change.
    results[i] = cuda::callers_gpu(results[i]) >= 0 ? cuda::on_host(results[i])
                                                    : cuda::keep_on_gpu(results[i]);
  }
}

}  // namespace

struct GpuExecution::Loaded {
  Loaded(const Executable& executable, const InjectedFault& fault, RunContext& host)
      : graph(*executable.graph),
        program(executable, fault, host),
        interpreter(*executable.graph) {}

  const Graph& graph;
  cuda::DeviceProgram program;
  /// It keeps the weights, in memory that `program` must outlive.
  Interpreter interpreter;
};

GpuExecution::GpuExecution(const Executable& executable, const Interpreter& host_interpreter,
                           const BufferPlan& buffers, const ExecutorOptions& options,
                           RunContext& host)
    : host_interpreter_(host_interpreter), buffers_(buffers), options_(options) {
  try {
    auto loaded = std::make_shared<const Loaded>(executable, options.fault, host);
    load_failure_ = loaded->program.failure_summary();
    if (loaded->program.all_failed()) throw cuda::Failure(load_failure_);
    run_on_gpus(loaded->program, host, {},
                [&](RunContext& run) { loaded->interpreter.prepare(run); });
    // It held the weights before they were packed.
    loaded->program.free_idle_memory();
    loaded_ = std::move(loaded);
  } catch (const cuda::Failure& failure) {
    load_failure_ = why_on_host_ = failure.what();
  } catch (const cuda::BadIndex&) {
    host_interpreter.prepare(host);
    load_failure_ = why_on_host_ = kFalseBadIndex;
  }
}

GpuExecution::~GpuExecution() = default;

std::shared_ptr<const GpuExecution::Loaded> GpuExecution::loaded() const {
  const std::scoped_lock lock(mutex_);
  return loaded_;
}

std::vector<Tensor> GpuExecution::run_on_host(std::span<const Tensor> inputs,
                                              RunContext& host) const {
  return host_interpreter_.run(cuda::on_host(inputs), host);
}

std::vector<Tensor> GpuExecution::run(std::span<const Tensor> inputs, RunContext& host,
                                      Destinations destinations) {
  std::vector<Tensor> results;
  if (const std::shared_ptr<const Loaded> gpus = loaded()) {
    std::vector<Tensor> usable(inputs.begin(), inputs.end());
    for (size_t i = 0; i < usable.size(); ++i) {
      const int gpu = cuda::callers_gpu(usable[i]);
      if (gpu >= 0 && !(buffers_.only_transfers(i) && gpus->program.uses(gpu)))
        usable[i] = cuda::on_host(usable[i]);
    }
    try {
      run_on_gpus(gpus->program, host, destinations,
                  [&](RunContext& run) { results = gpus->interpreter.run(usable, run); });
      keep_variables(gpus->graph, results);
      const std::scoped_lock lock(mutex_);
      if (loaded_) why_on_host_.clear();
      return results;
    } catch (const cuda::Failure& failure) {
      gpus->program.free_idle_memory();
      fall_back(failure.what(), /*for_good=*/!gpus->program.is_usable());
    } catch (const cuda::BadIndex&) {
      // This throws the error, with the node and the index.
      results = run_on_host(inputs, host);
      fall_back(kFalseBadIndex, /*for_good=*/false);
      return results;
    }
  }
  return run_on_host(inputs, host);
}

void GpuExecution::fall_back(const std::string& cause, bool for_good) {
  if (!options_.fallback) fail_internal("{}, and fallback is off", cause);
  std::unique_lock lock(mutex_);
  if (loaded_) why_on_host_ = cause;
  const bool is_news = for_good ? loaded_ != nullptr : !warned_;
  warned_ = true;
  // The caller still owns it, so it is not destroyed under the lock.
  if (for_good) loaded_.reset();
  lock.unlock();
  if (!is_news || !options_.warn) return;
  options_.warn(fmt::format("{}; the host takes over {}, more slowly", cause,
                            for_good ? "from now on" : "each call that fails so"));
}

std::string GpuExecution::failure_of(const Node& node) const {
  const std::scoped_lock lock(mutex_);
  if (!why_on_host_.empty() || node.op != Op::fusion) return why_on_host_;
  return loaded_->program.fusion(node).kernel->failure;
}

}  // namespace brz
