#include "passes/driver.h"

#include <fstream>

#include "ir/text.h"
#include "ir/verifier.h"

namespace brz {
namespace {

void dump_graph(DumpFolder& dumps, std::string_view name, const Graph& graph) {
  constexpr int64_t kMaxDumpedConstantBytes = 16 << 10;
  if (!dumps.enabled()) return;
  dumps.write(fmt::format("{}.bir", name), to_text(graph, {kMaxDumpedConstantBytes}));
}

}  // namespace

DumpFolder::DumpFolder(std::filesystem::path path) : path_(std::move(path)) {
  if (!enabled()) return;
  std::error_code error;
  std::filesystem::create_directories(path_, error);
  if (error) fail_invalid("cannot make the dump folder '{}': {}", path_.string(), error.message());
}

void DumpFolder::write(std::string_view name, std::string_view text) {
  if (!enabled()) return;
  const std::filesystem::path file = path_ / fmt::format("{:03}-{}", count_++, name);
  std::ofstream stream(file, std::ios::binary);
  stream << text << std::flush;
  if (!stream) fail_invalid("cannot write the dump '{}'", file.string());
}

void run_passes(Graph& graph, const std::vector<Pass>& passes, DumpFolder& dumps,
                std::vector<Timing>& timings) {
  if (dumps.empty()) dump_graph(dumps, "input", graph);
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
    if (changed) dump_graph(dumps, pass.name, graph);
  }
}

}  // namespace brz
