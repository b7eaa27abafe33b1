// Runs passes over a graph, and does for all of them what none does itself: verifying, timing and
// dumping.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "passes/dump_folder.h"
#include "support/stopwatch.h"

namespace brz {

struct Timing {
  std::string step;
  double seconds;
};

struct Pass {
  std::string name;
  /// Returns whether it changed the graph.
  std::function<bool(Graph&)> run;
  /// Whether its errors are about the model. Those of other passes are bugs.
  bool may_refuse = false;
};

/// A pass that leaves a malformed graph is blamed by name. Appends one timing per pass.
void run_passes(Graph& graph, const std::vector<Pass>& passes, DumpFolder& dumps,
                std::vector<Timing>& timings);

}  // namespace brz
