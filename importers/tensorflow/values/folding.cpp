#include "importers/tensorflow/values/folding.h"

#include <unordered_map>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/strings.h"

namespace brz::tf {
namespace {

bool can_fold(const Node& node) {
  return node.op != Op::parameter && node.regions.empty() && !has_trait(node.op, Trait::effect) &&
         used_symbols(node).empty();
}

}  // namespace

std::optional<Tensor> fold_whole(Value value) {
  StringPool pool;
  RunContext context;
  context.strings = &pool;
  Bindings sizes;
  std::unordered_map<const Node*, std::vector<Tensor>> results;
  for (std::vector<const Node*> pending = {value.node}; !pending.empty();) {
    const Node& node = *pending.back();
    if (!can_fold(node)) return std::nullopt;
    std::vector<Tensor> operands;
    for (const Value operand : node.operands) {
      const auto found = results.find(operand.node);
      found != results.end() ? operands.push_back(found->second[operand.result].aligned())
                             : pending.push_back(operand.node);
    }
    if (operands.size() != node.operands.size()) continue;
    if (!results.contains(&node)) results[&node] = evaluate_node(node, operands, sizes, context);
    pending.pop_back();
  }
  return deep_copy(results.at(value.node)[value.result]);
}

}  // namespace brz::tf
