#include "tests/ops/targets.h"
#include "tests/support/compiled.h"

namespace brz::testing {

std::vector<std::string> op_targets() { return runnable_targets(); }

std::unique_ptr<Executor> compile_for(const Graph& graph, const std::string& target) {
  return compile_fully(graph, target.empty() ? "host" : target);
}

std::vector<Tensor> run_on_target(const Executor& executor, const std::vector<Tensor>& inputs) {
  return executor.run(inputs);
}

}  // namespace brz::testing
