// Puts the nodes of a body in order, and turns its frames into nested loops and branches.
#pragma once

#include <unordered_set>
#include <vector>

#include "importers/tensorflow/flow/liveness.h"

namespace brz::tf {

struct Step;
using Steps = std::vector<Step>;

/// Its edges lead to where values are made, so no step stands for a Switch.
struct Step {
  enum class Kind : uint8_t {
    op,    // `task` on `inputs`
    copy,  // `task` passes on its one input, which is the `position`-th if it is a Merge
    fork,  // on the predicate in `inputs`; `blocks` are its true and false side
    loop,  // `blocks` decide whether to go on, make a trip, and follow the last one
  };

  Kind kind = Kind::op;
  int task = 0;  // of a fork or loop, the one that it is named after
  std::vector<Edge> inputs;
  int position = 0;
  std::vector<Steps> blocks;
  /// What is made in the sides of a fork or the first block of a loop, and used after it.
  std::vector<Edge> exports;
  /// Of a loop: copies to make before it, and those that end a trip. The latter are simultaneous.
  Steps starts;
  Steps turns;
};

struct Schedule {
  explicit Schedule(Body nodes);

  Body body;
  Steps steps;
  /// For each result, where it is made, and when; no condition means never.
  std::vector<Edge> results;
  std::vector<std::optional<Condition>> conditions;
  /// The nodes that others are colocated with.
  std::unordered_set<std::string_view> colocation_targets;
};

}  // namespace brz::tf
