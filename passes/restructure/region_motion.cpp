#include "passes/restructure/region_motion.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/analysis/invariants.h"
#include "ir/analysis/queries.h"
#include "passes/cloning.h"
#include "passes/constant_values.h"
#include "support/arena_map.h"

namespace brz {
namespace {

using NodeList = std::vector<std::unique_ptr<Node>>;

constexpr int kMaxCopiedChain = 16;

class Hoister {
 public:
  /// Moves the constant nodes in the regions of `node` to the end of `outside`.
  void hoist_from(Node& node, NodeList& outside) {
    if (!has_trait(node.op, Trait::control_flow)) return;
    for (Region& region : node.regions) {
      for (std::unique_ptr<Node>& inner : std::exchange(region.nodes, {})) {
        hoist_from(*inner, outside);
        const bool moves = visit(*inner);
        changed |= moves;
        (moves ? outside : region.nodes).push_back(std::move(inner));
      }
    }
  }

  /// Whether the node is constant, cheap to keep, and cannot fail in a branch that is not taken.
  bool visit(const Node& node) {
    const bool may_fail = node.op == Op::gather || node.op == Op::scatter;
    if (may_fail ||
        std::ranges::any_of(node.operands, [&](Value x) { return staying_.contains(x); }) ||
        !constants_.visit(node) || !(is_free(node) || !constants_.is_inflated(node.result()))) {
      for (const Value result : node.results()) staying_.insert(result);
      return false;
    }
    return true;
  }

  bool changed = false;

 private:
  ConstantValues constants_;
  ArenaSet<Value> staying_;
};

/// Moves the copies that are the same in all trips of a loop, such as its packed weights, to before
/// it, with what they are made of. Other work is better left to fuse with its users.
bool hoist_layouts(Region& region) {
  bool changed = false;
  for (std::unique_ptr<Node>& node : std::exchange(region.nodes, {})) {
    if (has_trait(node->op, Trait::control_flow)) {
      for (Region& inner : node->regions) changed |= hoist_layouts(inner);
    }
    if (node->op == Op::loop) {
      Region& body = node->regions.front();
      const LoopInvariants invariants(body);
      std::unordered_set<const Node*> moving;
      for (const auto& inner : std::views::reverse(body.nodes)) {
        if (inner->op == Op::copy && invariants.contains(inner->result()))
          moving.insert(inner.get());
        if (!moving.contains(inner.get())) continue;
        for (const Value operand : inner->operands) moving.insert(operand.node);
      }
      for (std::unique_ptr<Node>& inner : std::exchange(body.nodes, {}))
        (moving.contains(inner.get()) ? region : body).nodes.push_back(std::move(inner));
      changed |= !moving.empty();
    }
    region.nodes.push_back(std::move(node));
  }
  return changed;
}

/// A scatter into a carried value runs in place only after all else that reads the old value.
bool delay_last_scatters(Region& body) {
  std::unordered_set<Value> used;
  for (const auto& node : body.nodes)
    std::ranges::copy(used_values(*node), std::inserter(used, used.end()));
  const auto stays = [&](const std::unique_ptr<Node>& node) {
    return node->op != Op::scatter || node->operands[0].op() != Op::parameter ||
           used.contains(node->result());
  };
  if (std::ranges::is_partitioned(body.nodes, stays)) return false;
  NodeList last;
  for (std::unique_ptr<Node>& node : std::exchange(body.nodes, {}))
    (stays(node) ? body.nodes : last).push_back(std::move(node));
  std::ranges::move(last, std::back_inserter(body.nodes));
  return true;
}

/// Copies the free nodes from outside that the nodes of `region` use to its front.
bool copy_free_nodes_into(Graph& graph, Region& region) {
  NodeList nodes = std::exchange(region.nodes, {});
  std::unordered_set<const Node*> inside;
  for (const auto& node : nodes) inside.insert(node.get());
  const Graph::Insertion insertion(graph, region);
  ValueMap copies;
  const std::function<Value(Value, int)> local = [&](Value value, int chain) {
    if (inside.contains(value.node) || !is_free(*value.node) || chain > kMaxCopiedChain)
      return value;
    if (!copies.contains(value)) {
      for (const Value operand : value.node->operands) local(operand, chain + 1);
      clone_node(*value.node, copies);
    }
    return copies[value];
  };
  for (std::unique_ptr<Node>& node : nodes) {
    for (Value& operand : node->operands) operand = local(operand, 0);
    region.nodes.push_back(std::move(node));
  }
  return !copies.empty();
}

}  // namespace

bool move_across_regions(Graph& graph) {
  Hoister hoister;
  for (std::unique_ptr<Node>& node : std::exchange(graph.body.nodes, {})) {
    hoister.hoist_from(*node, graph.body.nodes);
    hoister.visit(*node);
    graph.body.nodes.push_back(std::move(node));
  }
  bool changed = hoist_layouts(graph.body) || hoister.changed;
  for_each_node(graph.body, [&](Node& node) {
    if (!has_trait(node.op, Trait::control_flow)) return;
    if (node.op == Op::loop) changed |= delay_last_scatters(node.regions.front());
    for (Region& region : node.regions) changed |= copy_free_nodes_into(graph, region);
  });
  return changed;
}

}  // namespace brz
