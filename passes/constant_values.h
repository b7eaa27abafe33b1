// Finds the values that depend on constants alone.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "support/arena_map.h"

namespace brz {

/// To be told of the nodes of a graph in order.
class ConstantValues {
 public:
  /// Records `node` if it is pure, has one result of a static type, and uses only constant values.
  /// Returns whether it is constant.
  bool visit(const Node& node);

  bool contains(Value value) const { return source_counts_.contains(value.node); }

  /// Whether a constant value has many more elements than the `constant` nodes it comes from.
  bool is_inflated(Value value) const;
  /// Whether it has no more elements than there can be bits in those.
  bool is_unpacked(Value value) const;

 private:
  ArenaMap<const Node*, int64_t> source_counts_;
};

}  // namespace brz
