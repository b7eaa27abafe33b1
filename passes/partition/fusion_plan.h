// Decides which nodes of a region share a kernel. fusion.h has the rules.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "passes/remark.h"

namespace brz {

struct FusionGroup {
  std::vector<Node*> members;  // in the region's order; the last is the root
  Values outputs;              // the root first
  Ints rows;
  bool appends = false;
};

/// The groups by their root. A free node may be in many groups, and a node that is in none, or is
/// no group's output, is left to the entry function. See updates.h for `appends`.
std::unordered_map<const Node*, FusionGroup> plan_fusions(const Region& region,
                                                          std::unordered_set<const Node*> appends,
                                                          const Remark& why_not);

/// Whether the entry function itself takes care of the node when its result must be in memory.
bool needs_no_kernel(const Node& node);

}  // namespace brz
