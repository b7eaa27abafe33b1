// Runs passes over a graph, and does for all of them what none does itself: verifying, timing and
// dumping.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/stopwatch.h"

namespace brz {

struct Timing {
  std::string step;
  double seconds;
};

/// Numbered files in a folder, which it makes. With an empty path it writes nothing.
class DumpFolder {
 public:
  explicit DumpFolder(std::filesystem::path path = {});
  bool enabled() const { return !path_.empty(); }
  bool empty() const { return count_ == 0; }
  /// Writes `NNN-name`. Throws if it cannot.
  void write(std::string_view name, std::string_view text);

 private:
  std::filesystem::path path_;
  int count_ = 0;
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
