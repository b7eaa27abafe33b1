#include "interpreter/invariance.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "ir/analysis/queries.h"

namespace brz::interpreter {
namespace {

void list_nodes(const Region& region, std::vector<const Node*>& nodes) {
  for (const auto& node : region.nodes) {
    nodes.push_back(node.get());
    if (!has_trait(node->op, Trait::control_flow)) continue;
    for (const Region& inner : node->regions) list_nodes(inner, nodes);
  }
}

/// The clusters marked `once`, and what they depend on.
NodeSet demanded_once(const std::vector<const Node*>& nodes) {
  NodeSet demanded;
  for (const Node* node : std::views::reverse(nodes)) {
    if (node->op == Op::cluster && node->integer("once") != 0) demanded.insert(node);
    if (!demanded.contains(node)) continue;
    for (const Value operand : node->operands) demanded.insert(operand.node);
  }
  return demanded;
}

/// Keeping a big broadcast would cost much memory to save little time.
bool is_small_enough(const Node& node) {
  constexpr double kGrowth = 2;
  constexpr double kAlwaysSmall = 1024;
  const auto count = [](const Type& type) {
    double product = 1;
    for (const Size& size : type.shape) product *= static_cast<double>(size.constant());
    return product;
  };
  double room = kAlwaysSmall;
  for (const Value operand : node.operands) {
    if (!is_static(operand.shape())) return false;
    room += kGrowth * count(operand.type());
  }
  for (const Type& type : node.types) {
    if (!is_static(type.shape)) return false;
    room -= count(type);
  }
  return room >= 0;
}

bool is_worth_keeping(const Node& node) {
  return node.op != Op::fusion && node.op != Op::cluster && node.defines.empty() &&
         is_small_enough(node) && !contains_trait(node, Trait::effect);
}

}  // namespace

void find_invariant_nodes(const Region& region, NodeSet& invariant) {
  std::vector<const Node*> nodes;
  list_nodes(region, nodes);
  const NodeSet demanded = demanded_once(nodes);
  std::unordered_set<std::string> invariant_symbols;
  const auto is_invariant = [&](Value value) { return invariant.contains(value.node); };
  const auto is_fixed = [&](const std::string& name) { return invariant_symbols.contains(name); };
  for (const Node* node : nodes) {
    if (node->op == Op::constant) {
      invariant.insert(node);
    } else if (!has_trait(node->op, Trait::control_flow) &&
               !contains_trait(*node, Trait::per_run) &&
               std::ranges::all_of(node->operands, is_invariant) &&
               (demanded.contains(node) || is_worth_keeping(*node)) &&
               std::ranges::all_of(used_symbols(*node), is_fixed)) {
      invariant.insert(node);
      invariant_symbols.insert(node->defines.begin(), node->defines.end());
    }
  }
}

}  // namespace brz::interpreter
