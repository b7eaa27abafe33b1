#include "importers/tensorflow/flow/open_loop.h"

#include <algorithm>
#include <unordered_map>

#include "ir/analysis/invariants.h"

namespace brz::tf {

Value OpenLoop::hoisted(Value value) {
  Graph& graph = value.graph();
  if (&graph.insertion() != body) return value;
  const LoopInvariants invariants(*body);
  if (!invariants.contains(value)) return value;
  const Graph::Insertion insertion(graph, outside_);
  std::unordered_map<Value, Value> copies;
  const std::function<Value(Value)> outside = [&](Value inner) {
    if (!invariants.is_inside(inner)) return inner;
    if (copies.contains(inner)) return copies[inner];
    Node copy{inner.op(), {}, inner.node->attributes, inner.node->types};
    std::ranges::transform(inner.node->operands, std::back_inserter(copy.operands), outside);
    const auto known = std::ranges::find_if(made_, [&](const Node* other) {
      return other->op == copy.op && other->operands == copy.operands &&
             other->types == copy.types && other->attributes == copy.attributes;
    });
    if (known != made_.end()) return copies[inner] = (*known)->result();
    Node& added = graph.add(std::move(copy));
    added.origin = inner.node->origin;
    return copies[inner] = made_.emplace_back(&added)->result();
  };
  return outside(value);
}

}  // namespace brz::tf
