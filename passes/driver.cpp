#include "passes/driver.h"

#include "ir/checks/verifier.h"

namespace brz {

void run_passes(Graph& graph, const std::vector<Pass>& passes, DumpFolder& dumps,
                std::vector<Timing>& timings) {
  if (dumps.files().empty()) dumps.write_graph("input", graph);
  for (const Pass& pass : passes) {
    const Stopwatch stopwatch;
    bool changed = false;
    try {
      changed = pass.run(graph);
      if (changed) verify(graph);
    } catch (const Error& error) {
      if (pass.may_refuse && !changed) throw;
      fail_internal("the pass '{}' failed, which is a bug in Braze: {}", pass.name, error.what());
    }
    timings.push_back({pass.name, stopwatch.seconds()});
    if (changed) dumps.write_graph(pass.name, graph);
  }
}

}  // namespace brz
