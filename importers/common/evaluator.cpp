#include "importers/common/evaluator.h"

#include <algorithm>
#include <unordered_set>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "ir/model/model.h"

namespace brz {
namespace {

constexpr int64_t kMaxElements = 4096;

bool is_small(const Type& type) {
  return is_static(type.shape) && element_count(type.shape).constant() <= kMaxElements;
}

bool can_compute(const Node& node) {
  if (node.op == Op::constant) return true;
  return node.op != Op::parameter && node.regions.empty() && !has_trait(node.op, Trait::per_run) &&
         std::ranges::all_of(node.types, is_small) && used_symbols(node).empty();
}

/// Whether a caller can afford to import once for each value of such an input.
bool is_setting(const Type& type) {
  return type.dtype != DType::string && (is_small(type) || type.rank() == 1);
}

const std::string* input_name(const Node& node) {
  const Graph& graph = *node.graph;
  for (size_t i = 0; i < graph.input_names.size(); ++i) {
    if (graph.input_roles[i] != Role::tensor) continue;
    if (graph.body.parameters[i].get() == &node) return &graph.input_names[i];
  }
  return nullptr;
}

[[noreturn]] void explain_failure(Value value, std::string_view role) {
  std::vector<std::string> inputs;
  std::vector<std::string> symbols;
  bool inputs_would_help = true;
  std::unordered_set<const Node*> seen;
  for (Values pending = {value}; !pending.empty();) {
    const Node& node = *pending.back().node;
    pending.pop_back();
    if (!seen.insert(&node).second) continue;
    if (node.op == Op::parameter) {
      const std::string* name = input_name(node);
      inputs_would_help = inputs_would_help && name != nullptr && is_setting(node.type());
      if (name != nullptr) inputs.push_back(*name);
    }
    if (node.op == Op::sizes) {
      for (const Size& size : node.sizes("values")) collect_symbols(size, symbols);
    }
    pending.insert(pending.end(), node.operands.begin(), node.operands.end());
  }
  if (inputs_would_help && !inputs.empty()) {
    throw InputValuesNeeded(
        inputs, fmt::format("{} decides the graph's structure, so the value of the input '{}' is "
                            "needed to import the model",
                            role, join(inputs, "', '")));
  }
  if (inputs.empty() && !symbols.empty()) {
    fail_unsupported(
        "{} decides the graph's structure, but depends on the size {}\n  fix that size, "
        "as with --dim {}=N",
        role, join(symbols), symbols.front());
  }
  fail_unsupported("{} decides the graph's structure, but is only known at run time", role);
}

}  // namespace

Evaluator::Checkpoint::~Checkpoint() {
  for (auto& seen = evaluator_.seen_; seen.size() > known_; seen.pop_back()) {
    evaluator_.results_.erase(seen.back());
  }
}

void Evaluator::remember(const Node& node, std::vector<Tensor> results) {
  if (results_.emplace(&node, std::move(results)).second) seen_.push_back(&node);
}

std::vector<Tensor> Evaluator::compute(const Node& node) const {
  if (node.op == Op::constant) return {node.tensor()};
  std::vector<Tensor> operands;
  for (const Value operand : node.operands) {
    const std::vector<Tensor>& results = results_.at(operand.node);
    if (results.empty()) return {};
    operands.push_back(results[operand.result].aligned());
  }
  try {
    Bindings sizes;
    RunContext context;
    return evaluate_node(node, operands, sizes, context);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    return {};  // The node may be in a branch that never runs.
  }
}

std::optional<Tensor> Evaluator::try_evaluate(Value value) {
  if (value.op() == Op::constant) return value.node->tensor();
  for (std::vector<const Node*> pending = {value.node}; !pending.empty();) {
    const Node& node = *pending.back();
    if (results_.contains(&node) || !can_compute(node)) {
      remember(node, {});
      pending.pop_back();
      continue;
    }
    const size_t waiting = pending.size();
    for (const Value operand : node.operands) {
      if (!results_.contains(operand.node)) pending.push_back(operand.node);
    }
    if (pending.size() == waiting) remember(node, compute(node));
  }
  const std::vector<Tensor>& results = results_.at(value.node);
  return results.empty() ? std::nullopt : std::optional(results[value.result]);
}

std::optional<bool> Evaluator::try_decide(Value condition) {
  const std::optional<Tensor> known = try_evaluate(condition);
  return known ? std::optional(known->int_at(0) != 0) : std::nullopt;
}

Tensor Evaluator::evaluate(Value value, std::string_view role) {
  if (std::optional<Tensor> tensor = try_evaluate(value)) return *tensor;
  explain_failure(value, role);
}

Size Evaluator::size_of(Value value) {
  const std::optional<Tensor> known = try_evaluate(value);
  return known ? Size(known->int_at(0)) : to_size(value);
}

}  // namespace brz
