#include "passes/cleanup/dead_code.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "support/arena_map.h"

namespace brz {
namespace {

bool controls(const Node& node) { return has_trait(node.op, Trait::control_flow); }

class Sweeper {
 public:
  /// Goes backwards, so that a node's users have been seen before it.
  void mark(const Region& region) {
    for (const auto& node : std::views::reverse(region.nodes)) {
      if (!is_live(*node)) continue;
      live_nodes_.insert(node.get());
      if (controls(*node)) {
        mark_control_flow(*node);
        continue;
      }
      live_symbols_.insert(node->defines.begin(), node->defines.end());
      for (const Region& inner : node->regions) mark_all(inner);
      for (const Value operand : node->operands) use(operand);
      for (std::string& symbol : used_symbols(*node)) live_symbols_.insert(std::move(symbol));
    }
  }

  void mark_all(const Region& region) {
    for (const Value result : region.results) use(result);
    mark(region);
  }

  void sweep(Region& region) {
    changed |= std::erase_if(region.nodes, [&](const auto& node) {
                 return !live_nodes_.contains(node.get());
               }) > 0;
    for (const auto& node : region.nodes) {
      if (controls(*node)) drop_results(*node);
      renumber(node->operands);
      for (Region& inner : node->regions) sweep(inner);
    }
    renumber(region.results);
  }

  bool changed = false;

 private:
  void use(Value value) {
    live_nodes_.insert(value.node);
    if (controls(*value.node)) live_results_.insert(value);
  }

  bool defines_live_symbol(const Node& node) const {
    return std::ranges::any_of(
        node.defines, [&](const std::string& name) { return live_symbols_.contains(name); });
  }

  bool is_live(const Node& node) const {
    return live_nodes_.contains(&node) || contains_trait(node, Trait::effect) ||
           defines_live_symbol(node);
  }

  bool is_needed(Value result) const {
    const Node& node = *result.node;
    const auto is_live_symbol = [&](const Size& size) {
      const std::string* name = size.as_symbol();
      return name != nullptr && live_symbols_.contains(*name) &&
             std::ranges::count(node.defines, *name) > 0;
    };
    if (live_results_.contains(result) || std::ranges::any_of(result.shape(), is_live_symbol))
      return true;
    if (node.op != Op::loop) return false;
    const Node& carried = *node.regions.front().parameters[result.result];
    return live_nodes_.contains(&carried) || defines_live_symbol(carried);
  }

  void use_with_sizes(Value value) {
    use(value);
    std::vector<std::string> symbols;
    for (const Size& size : value.shape()) collect_symbols(size, symbols);
    live_symbols_.insert(symbols.begin(), symbols.end());
  }

  /// A carried value that the body needs makes more of the body live, so this goes round.
  void mark_control_flow(const Node& node) {
    const bool is_loop = node.op == Op::loop;
    use(node.operands.front());
    if (is_loop) use(node.regions.front().results.front());
    for (bool is_first = true;; is_first = false) {
      bool has_grown = is_first;
      for (const Value result : node.results()) {
        if (!is_needed(result) || !traced_results_.insert(result).second) continue;
        has_grown = true;
        const int position = result.result + (is_loop ? 1 : 0);
        use_with_sizes(result);
        for (const Region& region : node.regions) use_with_sizes(region.results[position]);
        if (is_loop) use_with_sizes(node.operands[position]);
      }
      if (!has_grown) return;
      for (const Region& region : node.regions) mark(region);
    }
  }

  void drop_results(Node& node) {
    const auto count = static_cast<int>(node.types.size());
    std::vector<int> kept;
    for (int i = 0; i < count; ++i) {
      if (live_results_.contains(node.result(i))) kept.push_back(i);
    }
    if (std::ssize(kept) == count) return;
    changed = true;
    for (int i = 0; i < std::ssize(kept); ++i) new_numbers_[node.result(kept[i])] = i;
    const auto narrow = [&](auto& items) {
      const int first = static_cast<int>(items.size()) - count;  // after a loop's condition
      for (int i = 0; i < std::ssize(kept); ++i)
        std::swap(items[first + i], items[first + kept[i]]);
      items.resize(first + kept.size());
    };
    narrow(node.types);
    for (Region& region : node.regions) narrow(region.results);
    if (node.op == Op::loop) {
      narrow(node.operands);
      narrow(node.regions.front().parameters);
    }
    std::erase_if(node.defines,
                  [&](const std::string& name) { return !live_symbols_.contains(name); });
  }

  void renumber(Values& values) const {
    if (new_numbers_.empty()) return;
    for (Value& value : values) {
      if (const auto found = new_numbers_.find(value); found != new_numbers_.end())
        value.result = found->second;
    }
  }

  ArenaSet<const Node*> live_nodes_;
  std::unordered_set<Value> live_results_;    // of branches and loops
  std::unordered_set<Value> traced_results_;  // those whose sources are marked too
  std::unordered_set<std::string> live_symbols_;
  std::unordered_map<Value, int> new_numbers_;
};

}  // namespace

bool remove_dead_code(Graph& graph) {
  Sweeper sweeper;
  sweeper.mark_all(graph.body);
  sweeper.sweep(graph.body);
  return sweeper.changed;
}

}  // namespace brz
