#include <algorithm>
#include <cstdlib>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "tests/gpu/ptxas.h"
#include "tests/ops/targets.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/gpus.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

/// With tensor cores, without them, and of the newest kind.
const TestGpus& gpus() {
  static std::optional<TestGpus> gpus;
  if (!gpus || (TestGpus::simulated() && gpus->count() != 3)) gpus.emplace("80,75,120");
  return *gpus;
}

/// Whether every run must launch a kernel that has elements to write. A scatter in place has none
/// if it has no indices.
bool has_work_for_gpu(const Graph& graph, const Bindings& sizes) {
  if (count_ops(graph, Op::scatter) > 0) return false;
  return std::ranges::any_of(graph.body.nodes, [&](const auto& node) {
    return node->op == Op::cluster && device_of(*node).is_gpu() && node->integer("once") == 0 &&
           std::ranges::any_of(node->types, [&](const Type& type) {
             const Size count = substitute(element_count(type.shape), [&](const std::string& name) {
               return sizes.find(name);
             });
             return provably_le(1, count);
           });
  });
}

}  // namespace

std::vector<std::string> op_targets() {
  std::vector<std::string> targets;
  targets.reserve(gpus().count());
  for (int gpu = 0; gpu < gpus().count(); ++gpu) targets.push_back(to_string(Device::cuda(gpu)));
  return targets;
}

std::unique_ptr<Executor> compile_for(const Graph& graph, const std::string& target) {
  if (std::getenv("BRAZE_TEST_PTXAS") != nullptr) check_assembles(graph);
  // Without a request, small integer ops would count as shape arithmetic and stay on the host.
  const std::unique_ptr<Graph> requested = copy_of(graph);
  const Device device = parse_device(target).value_or(Device::cuda(0));
  for_each_node(requested->body, [&](Node& node) {
    if (!contains_trait(node, Trait::opaque)) node.origin.device = device;
  });
  CompileOptions options = gpus().compile_options();
  options.placement.home = device;
  auto executor = std::make_unique<Executor>(compile_copy(*requested, options),
                                             ExecutorOptions{.fallback = false});
  for (const ClusterReport& cluster : executor->report()) {
    if (!cluster.compiled && cluster.reason != "opaque op")
      fail_internal("interpreted: {}", join(cluster.ops));
    for (const std::string& name : cluster.ops) {
      const Op op = parse_op(name).value_or(Op::add);
      const bool only_moves =
          has_trait(op, Trait::view) || has_trait(op, Trait::generator) || op == Op::copy;
      if (cluster.device == "cpu" && !only_moves && !has_trait(op, Trait::host))
        fail_internal("{} ran on the CPU", name);
    }
  }
  return executor;
}

std::vector<Tensor> run_on_target(const Executor& executor, const std::vector<Tensor>& inputs) {
  if (!TestGpus::simulated()) return executor.run(inputs);
  const SimCudaCounters before = gpus().counters();
  std::vector<Tensor> results = executor.run(inputs);
  if (has_work_for_gpu(executor.graph(), bind_inputs(executor.graph(), inputs)))
    CHECK(gpus().launches() > before.launches);
  INFO(gpus().last_violation());
  CHECK(gpus().violations() == before.violations);
  return results;
}

}  // namespace brz::testing
