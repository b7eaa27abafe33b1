#include "passes/rewriter.h"

namespace brz {

bool Rewriter::run(const Rule& rule) {
  count_uses(graph_.body);
  rewrite(graph_.body, rule);
  graph_.origin = {};
  const bool changed = !removed_.empty();
  replaced_.clear();
  uses_.clear();
  removed_.clear();
  return changed;
}

bool Rewriter::has_one_use(Value value) const {
  const auto found = uses_.find(value);
  return found == uses_.end() || found->second <= 1;
}

void Rewriter::count_uses(const Region& region) {
  for (const auto& node : region.nodes) {
    for (const Value operand : node->operands) ++uses_[operand];
    for (const Region& inner : node->regions) count_uses(inner);
  }
  for (const Value result : region.results) ++uses_[result];
}

void Rewriter::update(Values& values) const {
  for (Value& value : values) {
    if (const auto found = replaced_.find(value); found != replaced_.end()) value = found->second;
  }
}

void Rewriter::rewrite(Region& region, const Rule& rule) {
  const Graph::Insertion insertion(graph_, region);
  for (std::unique_ptr<Node>& node : std::exchange(region.nodes, {})) {
    update(node->operands);
    if (composites_ == Composites::entered || !has_trait(node->op, Trait::composite)) {
      for (Region& inner : node->regions) rewrite(inner, rule);
    }
    graph_.origin = node->origin;
    const size_t first_new = region.nodes.size();
    if (const Replacement replacement = rule(*node)) {
      replace(*node, *replacement, first_new);
      removed_.push_back(std::move(node));
    } else {
      region.nodes.resize(first_new);
      region.nodes.push_back(std::move(node));
    }
  }
  update(region.results);
}

void Rewriter::replace(const Node& node, const Values& replacement, size_t first_new) {
  if (replacement.size() != node.types.size()) {
    fail_internal("{} is replaced by {} values", describe(node), replacement.size());
  }
  for (const auto& added : std::span(graph_.insertion().nodes).subspan(first_new)) {
    for (const Value operand : added->operands) ++uses_[operand];
  }
  for (int i = 0; i < std::ssize(replacement); ++i) {
    const Value value = replacement[i];
    if (value.type() != node.types[i]) {
      fail_internal("{} is {}, but its replacement is {}", describe(node), node.types[i],
                    value.type());
    }
    replaced_[node.result(i)] = value;
    uses_[value] += uses_[node.result(i)];
  }
  Node* heir = replacement.empty() ? nullptr : replacement.front().node;
  const bool inherits = heir != nullptr && heir->op != Op::parameter && heir->op != Op::constant;
  if (inherits) heir->origin.add_sources(node.origin);
  for (const Value operand : node.operands) {
    if (--uses_[operand] > 0 || operand.node->types.size() != 1) continue;
    // The operand is now dead: the replacement took over its work.
    if (inherits) heir->origin.add_sources(operand.node->origin);
    for (const Value input : operand.node->operands) --uses_[input];
  }
}

}  // namespace brz
