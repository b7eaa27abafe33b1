#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/graph.h"

namespace brz {

/// How often the results of each node of a graph are operands, or results of a region.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  /// Null unless the node has one use, which is as an operand.
  const Node* sole_user(const Node* node) const;
  /// Whether nothing needs these nodes but they themselves, and the operands in `exits`.
  bool are_private(const std::unordered_set<const Node*>& nodes, const Values& exits) const;

 private:
  struct Entry {
    int count = 0;
    const Node* last_user = nullptr;
  };

  Entry entry_of(const Node* node) const;

  std::unordered_map<const Node*, Entry> entries_;
};

}  // namespace brz
