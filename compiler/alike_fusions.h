// Finds fusions that differ only in their operands, as those of a network's layers do. One kernel
// is written for them all.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace brz {

class AlikeFusions {
 public:
  /// An earlier fusion like this one, or null.
  const Node* find_or_add(const Node& fusion);

 private:
  std::unordered_multimap<size_t, const Node*> seen_;
};

}  // namespace brz
