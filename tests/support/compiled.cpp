#include "tests/support/compiled.h"

#include "compiler/target.h"
#include "ir/text/text.h"

namespace brz::testing {

HostTarget target_named(const std::string& name) {
  if (name != kCramped && name != kWide) return find_target(name);
  HostTarget target = find_target("host");
  if (name == kWide) {
    const HostTarget model = find_target("x86-64-v4");
    target.vector_bytes = model.vector_bytes;
    target.vector_registers = model.vector_registers;
    target.has_masks = model.has_masks;
    return target;
  }
  target.l1_bytes = 512;
  target.l2_bytes = 2048;
  target.has_byte_products = !target.has_byte_products && target.is_x86();
  return target;
}

std::unique_ptr<Graph> copy_of(const Graph& graph) { return parse_graph(to_text(graph)); }

Executable compile_copy(const Graph& graph, const CompileOptions& options) {
  DumpFolder dumps;
  std::vector<Timing> timings;
  return compile(copy_of(graph), options, dumps, timings);
}

std::unique_ptr<Executor> compile_fully(const Graph& graph, const std::string& target,
                                        int threads) {
  auto executor =
      std::make_unique<Executor>(compile_copy(graph, {.host = target_named(target)}),
                                 ExecutorOptions{.threads = threads, .fallback = false});
  for (const ClusterReport& cluster : executor->report()) {
    if (!cluster.compiled && cluster.reason != "opaque op") {
      fail_internal("interpreted: {}", join(cluster.ops));
    }
  }
  return executor;
}

std::vector<std::string> runnable_targets() {
  const HostTarget host = find_target("host");
  std::vector<std::string> targets = {"host", kCramped};
  targets.emplace_back(host.vector_bytes > 32 ? "x86-64-v3" : kWide);
  if (host.is_x86() && host.vector_bytes > 16) targets.emplace_back("x86-64-v2");
  return targets;
}

}  // namespace brz::testing
