#include "inspect/compile_log.h"

#include <algorithm>
#include <unordered_set>

#include "ir/analysis/queries.h"
#include "ir/text/names.h"
#include "passes/guess_sizes.h"
#include "session/boundary.h"
#include "toolchain/dump_views.h"

namespace brz {
namespace {

std::unordered_set<std::string> names_in(const Graph& graph) {
  std::unordered_set<std::string> names;
  for_each_node(graph.body, [&](const Node& node) {
    if (node.op != Op::constant)
      names.insert(node.origin.sources.begin(), node.origin.sources.end());
  });
  return names;
}

}  // namespace

CompileLog::CompileLog(InspectedCall& inspected, DumpFolder& dumps) {
  Graph& graph = *inspected.graph;
  for (const std::string& name : names_in(graph)) sources[name] = {};
  CompileOptions options = inspected.compiling;
  options.placement.why_there = [&](const Node& node, std::string_view reason) {
    for (const std::string& name : node.origin.sources) {
      if (sources.contains(name) && sources[name].why_there.empty())
        sources[name].why_there = reason;
    }
  };
  options.why_not_fused = [&](const Node& node, std::string_view reason) {
    const std::string text =
        fmt::format("its {} is not computed where it is read: {}", node.op, reason);
    for (const std::string& name : node.origin.sources) {
      if (sources.contains(name) && std::ranges::count(sources[name].why_not_fused, text) == 0) {
        sources[name].why_not_fused.push_back(text);
      }
    }
  };
  std::vector<Timing> timings;
  const TypicalSizes typical = guess_sizes(graph);
  executable = with_dump_views(dumps, [&] {
    for (const Pass& pass : all_passes(options)) {
      run_passes(graph, {pass}, dumps, timings);
      const std::unordered_set<std::string> left = names_in(graph);
      for (auto& [name, source] : sources) {
        if (source.removed_by.empty() && !left.contains(name)) source.removed_by = pass.name;
      }
    }
    return generate_code(std::move(inspected.graph), options, dumps);
  });
}

std::string list_names(const std::vector<std::string>& names, size_t most) {
  const std::span shown(names.data(), std::min(most, names.size()));
  const std::string text = join(shown, ", ", quote_if_needed);
  return shown.size() == names.size()
             ? text
             : fmt::format("{} and {} more", text, names.size() - shown.size());
}

}  // namespace brz

namespace braze::tools {

std::string explain(const Call& call, const SessionOptions& options, const Question& question) {
  return brz::with_public_errors([&] {
    brz::InspectedCall inspected(call, options, question.target);
    brz::DumpFolder dumps(brz::dump_path(options));
    const brz::CompileLog log(inspected, dumps);
    if (question.nodes.empty()) return summarize(log, question.lists_kernels);
    return brz::join(question.nodes, "\n",
                     [&](const std::string& name) { return describe_source(log, name); });
  });
}

}  // namespace braze::tools
