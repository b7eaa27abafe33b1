#include "tests/cuda/trial.h"

#include <set>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/text/text.h"
#include "runtime/cuda/caller_memory.h"

namespace brz::testing {
namespace {

/// Much faster than compiling again.
Executable copy_of(const Executable& source) {
  Executable copy{.graph = testing::copy_of(*source.graph),
                  .kernels = source.kernels,
                  .device_kernels = source.device_kernels,
                  .compiled = true};
  std::vector<const Node*> nodes;
  for_each_node(source.graph->body, [&](const Node& node) { nodes.push_back(&node); });
  auto original = nodes.begin();
  for_each_node(copy.graph->body, [&](const Node& node) {
    if (source.calls.contains(*original)) copy.calls[&node] = source.calls.at(*original);
    if (source.entries.contains(*original)) copy.entries[&node] = source.entries.at(*original);
    ++original;
  });
  return copy;
}

}  // namespace

const char* const kLayer = R"((%x: f32[n, 4]) {
  %w = constant([[1, 2, 3], [-4, 5, 6], [7, -8, 9], [1, 0, -2]]) : f32[4, 3]
  %product = dot(%x, %w)
  %totals = reduce(%product, axes = [0], combine = add)
  return %product, %totals
})";

const char* const kTour = R"((%x: f32[n, 4]) {
  %w = constant([[1, 2, 3], [-4, 5, 6], [7, -8, 9], [1, 0, -2]]) : f32[4, 3]
  %product = dot(%x, %w) on(cuda:0)
  %sums = reduce(%product, axes = [1], combine = add) on(cuda:1)
  %size = abs(%sums) on(cpu)
  %root = sqrt(%size) on(cuda:0)
  return %root, %sums
})";

const char* const kNetwork = R"((%x: f32[n, 4]) {
  %w = constant([[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]) : f32[4, 4]
  %a = dot(%x, %w)
  %b = tanh(%a)
  %c = dot(%b, %w)
  %d = tanh(%c)
  %e = dot(%d, %w)
  %f = add(%e, %b)
  %g = dot(%f, %w)
  %totals = reduce(%g, axes = [0], combine = add)
  return %g, %totals, %d
})";

Tensor on_gpu(const Tensor& tensor) {
  const Tensor copy = cuda::try_copy_to_gpu(tensor, 0).value();
  return cuda::borrow_on_gpu(0, copy.dtype(), copy.dims(), copy.data(), copy.owner());
}

Cost cost_of(const TestGpus& gpus, const std::function<void()>& action) {
  Cost cost{};
  const auto add = [&](int64_t sign) {
    const SimCudaCounters now = gpus.counters();
    const int64_t copies = gpus.calls_of("cuMemcpyHtoDAsync") + gpus.calls_of("cuMemcpyDtoHAsync") +
                           gpus.calls_of("cuMemcpyDtoDAsync");
    cost.calls += sign * (now.calls - copies);
    cost.copies += sign * copies;
    cost.waits += sign * gpus.calls_of("cuStreamSynchronize");
    cost.captures += sign * gpus.calls_of("cuGraphCreate");
    cost.graph_launches += sign * gpus.calls_of("cuGraphLaunch");
    cost.kernels += sign * now.launches;
    cost.bytes_to_device += sign * now.bytes_to_device;
    cost.bytes_within_device += sign * now.bytes_within_device;
  };
  add(-1);
  action();
  add(1);
  return cost;
}

std::vector<Tensor> rows(int64_t count) {
  Random random(count);
  return {random_tensor(random, DType::f32, {count, 4})};
}

Trial::Trial(const std::string& text, const CompileOptions& options)
    : graph_(parse_graph("bir 1 graph" + text)), compiled_(compile_copy(*graph_, options)) {}

void Trial::load(ExecutorOptions options) {
  unload();
  warnings_.clear();
  options.warn = [this](const std::string& message) {
    const std::scoped_lock lock(mutex_);
    warnings_.push_back(message);
  };
  executor_ = std::make_unique<Executor>(copy_of(compiled_), options);
}

std::string Trial::error_of_run(const std::vector<Tensor>& inputs) const {
  return error_of(executor_->run(inputs), inputs);
}

std::string Trial::error_of(const std::vector<Tensor>& results,
                            const std::vector<Tensor>& inputs) const {
  return difference(cuda::on_host(results), interpret(*graph_, cuda::on_host(inputs)),
                    Tolerance{1e-3, 1e-4});
}

std::string Trial::placement() const {
  std::set<std::string> places;
  for (const ClusterReport& cluster : executor_->report()) {
    places.insert(cluster.device + (cluster.compiled ? " compiled" : " interpreted"));
  }
  return join(places);
}

}  // namespace brz::testing
