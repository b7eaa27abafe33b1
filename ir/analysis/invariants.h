#pragma once

#include <string>
#include <unordered_set>

#include "ir/graph.h"

namespace brz {

/// What is the same in all trips of a loop, and may be computed before it: it is simple work that
/// cannot fail where the loop makes no trip.
class LoopInvariants {
 public:
  explicit LoopInvariants(const Region& body);

  /// Values from outside the body count too.
  bool contains(Value value) const { return !varying_.contains(value.node); }
  bool contains(const Size& size) const;
  bool is_inside(Value value) const { return inside_.contains(value.node); }

 private:
  std::unordered_set<const Node*> inside_;
  std::unordered_set<const Node*> varying_;
  std::unordered_set<std::string> inner_symbols_;
};

}  // namespace brz
