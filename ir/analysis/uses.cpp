#include "ir/analysis/uses.h"

#include <algorithm>

#include "ir/analysis/queries.h"

namespace brz {

Uses::Uses(const Graph& graph) {
  const auto count_results = [&](const Region& region) {
    for (const Value result : region.results) ++entries_[result.node].count;
  };
  for_each_node(graph.body, [&](const Node& node) {
    for (const Value operand : node.operands) {
      Entry& entry = entries_[operand.node];
      entry = {entry.count + 1, &node};
    }
    std::ranges::for_each(node.regions, count_results);
  });
  count_results(graph.body);
}

Uses::Entry Uses::entry_of(const Node* node) const {
  const auto found = entries_.find(node);
  return found != entries_.end() ? found->second : Entry();
}

const Node* Uses::sole_user(const Node* node) const {
  const Entry entry = entry_of(node);
  return entry.count == 1 ? entry.last_user : nullptr;
}

bool Uses::are_private(const std::unordered_set<const Node*>& nodes, const Values& exits) const {
  std::unordered_map<const Node*, int> inside;
  for (const Value exit : exits) ++inside[exit.node];
  for (const Node* node : nodes) {
    for (const Value operand : node->operands) ++inside[operand.node];
  }
  return std::ranges::all_of(
      nodes, [&](const Node* node) { return inside[node] == entry_of(node).count; });
}

}  // namespace brz
