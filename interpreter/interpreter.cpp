#include "interpreter/interpreter.h"

#include <forward_list>

#include "interpreter/kernels/kernels.h"
#include "interpreter/planned_region.h"
#include "interpreter/walker.h"
#include "ir/checks/requirements.h"
#include "ir/strings.h"

namespace brz {
namespace {

/// Gives a context a pool of texts for as long as it lives.
class RunTexts {
 public:
  explicit RunTexts(RunContext& context) : context_(context) { context.strings = &pool_; }
  RunTexts(const RunTexts&) = delete;
  RunTexts& operator=(const RunTexts&) = delete;
  ~RunTexts() { context_.strings = nullptr; }

  const Tensor* admit(const Tensor& input) {
    return input.dtype() == DType::string ? &inputs_.emplace_front(pool_.intern(input)) : &input;
  }

  /// Gives the results texts of their own, which outlive the pool.
  void release(std::span<Tensor> results) const {
    for (Tensor& result : results) {
      if (result.dtype() != DType::string) continue;
      context_.complete();
      result = deep_copy(result);
    }
  }

 private:
  RunContext& context_;
  StringPool pool_;
  std::forward_list<Tensor> inputs_;
};

}  // namespace

void RunContext::parallel_for(int64_t count, int64_t /*item_cost*/,
                              const std::function<void(int64_t, int64_t)>& body) {
  if (count > 0) body(0, count);
}

std::optional<std::vector<Tensor>> RunContext::run_compiled(
    const Node& /*node*/, std::span<const Tensor* const> /*operands*/, Bindings& /*sizes*/) {
  return std::nullopt;
}

std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor> operands,
                                  Bindings& sizes, RunContext& context) {
  enforce(node, runtime_requirements(node), sizes);
  std::vector<Tensor> aligned;
  std::vector<const Tensor*> pointers;
  aligned.reserve(operands.size());
  pointers.reserve(operands.size());
  for (const Tensor& operand : operands) {
    pointers.push_back(kernels::reads_elements(node.op) ? &aligned.emplace_back(operand.aligned())
                                                        : &operand);
  }
  auto [first, results] = kernels::run({node, pointers, sizes, context});
  if (!node.types.empty()) results.insert(results.begin(), std::move(first));
  return std::move(results);
}

std::vector<Tensor> interpret_region(const Region& region, std::span<const Tensor> arguments,
                                     Bindings& sizes, RunContext& context) {
  const auto planned = interpreter::plan_region(region, {}, /*runs_once=*/true);
  interpreter::Walker walker(*planned, sizes, context);
  for (size_t i = 0; i < arguments.size(); ++i) walker.set_argument(i, arguments[i]);
  return walker.run();
}

Interpreter::Interpreter(const Graph& graph, std::span<const Node* const> order)
    : graph_(graph), body_(interpreter::plan_region(graph.body, {}, /*runs_once=*/false, order)) {}

Interpreter::~Interpreter() = default;

void Interpreter::prepare(RunContext& context) const {
  Bindings sizes;
  interpreter::Walker(*body_, sizes, context).prepare();
}

std::vector<Tensor> Interpreter::run(
    std::span<const Tensor> inputs, RunContext& context,
    const std::function<void(interpreter::Walker&)>& run_body) const {
  Bindings sizes = bind_inputs(graph_, inputs);
  RunTexts texts(context);
  interpreter::Walker walker(*body_, sizes, context);
  for (size_t i = 0; i < inputs.size(); ++i) walker.set_argument(i, *texts.admit(inputs[i]));
  if (run_body) {
    walker.prepare();
    run_body(walker);
  }
  std::vector<Tensor> results = run_body ? walker.take_results() : walker.run();
  texts.release(results);
  return results;
}

std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs) {
  RunContext context;
  return Interpreter(graph).run(inputs, context);
}

}  // namespace brz
