#include "ir/analysis/updates.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "ir/analysis/views.h"

namespace brz {
namespace {

bool joins_outermost(const Node& node) {
  if (node.op != Op::concat) return false;
  const Shape& shape = node.type().shape;
  return element_count(Shape(shape.begin(), shape.begin() + node.integer("axis"))) == 1;
}

}  // namespace

std::unordered_set<const Node*> find_appends(const Region& region) {
  std::unordered_set<const Node*> appends;
  for (size_t i = 0; i < region.parameters.size() && i + 1 < region.results.size(); ++i) {
    const Node& carried = *region.parameters[i];
    if (carried.defines.empty()) continue;
    std::vector<const Node*> found;
    const Node* step = without_reshapes(region.results[i + 1]).node;
    for (; step->op == Op::scatter || joins_outermost(*step);
         step = without_reshapes(step->operands.front()).node) {
      if (step->op == Op::concat) found.push_back(step);
    }
    if (step == &carried) appends.insert(found.begin(), found.end());
  }
  return appends;
}

std::unordered_set<const Node*> find_appends_in_cluster(const Node& cluster) {
  const Region& region = cluster.regions.front();
  std::unordered_set<Value> growing;
  for (size_t i = 0; i < region.parameters.size(); ++i) {
    const Node& source = *without_reshapes(cluster.operands[i]).node;
    // The graph's own inputs define sizes too, but are never on a GPU.
    if (source.op == Op::parameter && !source.defines.empty())
      growing.insert(region.parameters[i]->result());
  }
  std::unordered_set<const Node*> appends;
  for (const auto& node : region.nodes) {
    if ((node->op != Op::scatter && !joins_outermost(*node)) ||
        !growing.contains(without_reshapes(node->operands.front()))) {
      continue;
    }
    growing.insert(node->result());
    if (node->op == Op::concat) appends.insert(node.get());
  }
  return appends;
}

std::optional<size_t> updated_operand(const Node& fusion) {
  const Region& region = fusion.regions.front();
  const Node& root = *region.results.front().node;
  if (root.op != Op::scatter && fusion.integer("appends") == 0) return std::nullopt;
  if (!is_only_use(region, root.operands.front())) return std::nullopt;
  return parameter_position(region, without_reshapes(root.operands.front()));
}

}  // namespace brz
