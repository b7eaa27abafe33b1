// The compiled plan of a cluster.
#pragma once

#include <unordered_map>

#include "compiler/kernel/loop_ir.h"
#include "runtime/executable.h"

namespace brz {

struct EntryPlan {
  kir::Function function;
  ClusterEntry entry;  // without its image
  /// All working memory that it may ask for, in pieces that each take the largest of some byte
  /// counts. An object file tells its caller their sum.
  std::vector<Shape> reserved;
};

/// Writes the function that computes the cluster's sizes, checks them, finds memory for its values,
/// runs its `if` and `while` nodes, and calls its kernels. Its signature is EntryFunction.
/// With `times_fusions`, its context must be a TimedHostContext.
EntryPlan write_entry_function(const Node& cluster,
                               const std::unordered_map<const Node*, KernelCall>& calls,
                               bool times_fusions = false);

}  // namespace brz
