#include "tests/ops/agreement.h"

#include "interpreter/interpreter.h"

namespace brz::testing {

void check_run(const Executor& executor, const Graph& graph, const std::vector<Tensor>& inputs,
               Tolerance tolerance) {
  INFO("inputs " << join(inputs, ", ", [](const Tensor& x) { return to_string(x.type()); }));
  const std::vector<Tensor> expected = interpret(graph, inputs);
  for (const Guard side : {Guard::before, Guard::after}) {
    std::vector<Tensor> fenced = inputs;
    for (Tensor& input : fenced) input = guarded(input, side);
    CHECK_SAME(run_on_target(executor, fenced), expected, tolerance);
  }
}

void check_agreement(const Graph& graph, const std::vector<SymbolValues>& sizes,
                     const std::string& target) {
  INFO("for " << target);
  std::unique_ptr<Executor> executor;
  CHECK_NOTHROW(executor = compile_for(graph, target));
  if (!executor) return;
  for (const SymbolValues& each : sizes) check_run(*executor, graph, small_inputs(graph, each));
}

std::vector<SymbolValues> uniform_sizes(const Ints& more) {
  std::vector<SymbolValues> sizes = {{{"", 0}}, {{"", 1}}};
  for (const int64_t size : more) sizes.push_back({{"", size}});
  return sizes;
}

}  // namespace brz::testing
