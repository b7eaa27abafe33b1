#include "passes/partition/fusion.h"

#include "ir/analysis/queries.h"
#include "ir/analysis/updates.h"
#include "passes/cloning.h"
#include "passes/partition/fusion_plan.h"
#include "support/arena_map.h"

namespace brz {
namespace {

class Fuser {
 public:
  Fuser(Graph& graph, Region& region, const Remark& why_not)
      : graph_(graph), region_(region), why_not_(why_not) {}

  void run(std::unordered_set<const Node*> appends) {
    const auto fusions = plan_fusions(region_, std::move(appends), why_not_);
    const std::vector<std::unique_ptr<Node>> nodes = std::exchange(region_.nodes, {});
    const Graph::Insertion insertion(graph_, region_);
    for (const auto& node : nodes) {
      if (const auto found = fusions.find(node.get()); found != fusions.end()) {
        emit_fusion(found->second);
      } else if (is_free(*node)) {
        deferred_.insert(node.get());
      } else if (needs_no_kernel(*node)) {
        for (const Value value : used_values(*node)) stored(value);
        Node& copy = clone_node(*node, moved_);
        if (!has_trait(copy.op, Trait::control_flow)) continue;
        for (Region& inner : copy.regions) Fuser(graph_, inner, why_not_).run(find_appends(inner));
      }
    }
    for (Value& result : region_.results) result = stored(result);
  }

 private:
  /// The value in memory. Reshapes and the like are added when they are first needed, which is
  /// after the kernel that writes their operand.
  Value stored(Value value) {
    std::vector<const Node*> chain;
    for (Value link = value; !moved_.contains(link) && deferred_.contains(link.node);) {
      chain.push_back(link.node);
      if (link.node->operands.empty()) break;
      link = link.node->operands.front();
    }
    for (; !chain.empty(); chain.pop_back()) clone_node(*chain.back(), moved_);
    const auto found = moved_.find(value);
    return found != moved_.end() ? found->second : value;
  }

  void emit_fusion(const FusionGroup& group) {
    Attributes attributes;
    if (!group.rows.empty()) attributes.push_back({"rows", group.rows});
    if (group.appends) attributes.push_back({"appends", int64_t{1}});
    const Node& fusion = outline(Op::fusion, std::move(attributes), group.members, group.outputs,
                                 [&](Value value) { return stored(value); });
    for (int i = 0; i < std::ssize(group.outputs); ++i) moved_[group.outputs[i]] = fusion.result(i);
  }

  Graph& graph_;
  Region& region_;
  const Remark& why_not_;
  ArenaSet<const Node*> deferred_;
  ValueMap moved_;
};

}  // namespace

bool fuse(Graph& graph, const Remark& why_not) {
  std::vector<Node*> clusters;
  for_each_node(graph.body, [&](Node& node) {
    if (node.op == Op::cluster && node.integer("updates") == 0) clusters.push_back(&node);
  });
  for (Node* cluster : clusters) {
    Fuser(graph, cluster->regions.front(), why_not)
        .run(device_of(*cluster).is_gpu() ? find_appends_in_cluster(*cluster)
                                          : std::unordered_set<const Node*>());
  }
  return !clusters.empty();
}

}  // namespace brz
