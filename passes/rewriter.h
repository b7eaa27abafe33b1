// The one way in which passes replace nodes. It carries source names, the device request and the
// colocation group from a node to what replaces it.
#pragma once

#include <functional>
#include <optional>

#include "ir/graph.h"
#include "support/arena_map.h"

namespace brz {

/// What stands for each result of a node, or nothing to leave the node alone.
using Replacement = std::optional<Values>;

inline Replacement replace_with(Value value) {
  return value ? Replacement(Values{value}) : std::nullopt;
}

class Rewriter {
 public:
  /// Sees each node in order, its operands already replaced and its regions already rewritten.
  /// What it builds goes in front of the node, and is dropped if it returns nothing.
  using Rule = std::function<Replacement(Node&)>;

  /// Whether the rule sees the nodes inside composites.
  enum class Composites : uint8_t { entered, left_whole };

  explicit Rewriter(Graph& graph, Composites composites = Composites::entered)
      : graph_(graph), composites_(composites) {}

  /// One sweep over the graph. Returns whether any node was replaced.
  bool run(const Rule& rule);

  /// Whether one node alone uses `value`. Dead users may count, so this is for heuristics.
  bool has_one_use(Value value) const;

 private:
  void count_uses(const Region& region);
  void rewrite(Region& region, const Rule& rule);
  void replace(const Node& node, const Values& replacement, size_t first_new);
  void update(Values& values) const;

  Graph& graph_;
  Composites composites_;
  ArenaMap<Value, Value> replaced_;
  ArenaMap<Value, int> uses_;
  std::vector<std::unique_ptr<Node>> removed_;  // alive until the end, as the maps point at them
};

inline bool rewrite(Graph& graph, const Rewriter::Rule& rule) { return Rewriter(graph).run(rule); }

}  // namespace brz
