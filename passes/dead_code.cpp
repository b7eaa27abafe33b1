#include "passes/dead_code.h"

#include <algorithm>
#include <unordered_set>

#include "ir/analysis.h"
#include "ir/arena_map.h"

namespace brz {
namespace {

class Sweeper {
 public:
  void sweep(Region& region) {
    for (const Value result : region.results) use(result);
    for (size_t i = region.nodes.size(); i-- > 0;) {
      std::unique_ptr<Node>& node = region.nodes[i];
      if (is_live(*node)) {
        keep(*node);
      } else {
        node.reset();
        changed = true;
      }
    }
    std::erase(region.nodes, nullptr);
  }

  bool changed = false;

 private:
  void use(Value value) { live_nodes_.insert(value.node); }

  bool is_live(const Node& node) const {
    return live_nodes_.contains(&node) || contains_trait(node, Trait::effect) ||
           std::ranges::any_of(node.defines, [&](const std::string& symbol) {
             return live_symbols_.contains(symbol);
           });
  }

  void keep(Node& node) {
    live_symbols_.insert(node.defines.begin(), node.defines.end());
    for (Region& region : node.regions) sweep(region);
    for (const Value operand : node.operands) use(operand);
    for (std::string& symbol : used_symbols(node)) live_symbols_.insert(std::move(symbol));
  }

  ArenaSet<const Node*> live_nodes_;
  std::unordered_set<std::string> live_symbols_;
};

}  // namespace

bool remove_dead_code(Graph& graph) {
  Sweeper sweeper;
  sweeper.sweep(graph.body);
  return sweeper.changed;
}

}  // namespace brz
