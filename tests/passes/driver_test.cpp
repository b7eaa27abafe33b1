// The driver, and the names that rewrites carry along.
#include "passes/driver.h"

#include <algorithm>

#include "passes/restructure/expand.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

std::vector<Timing> run(Graph& graph, const std::vector<Pass>& passes) {
  DumpFolder dumps;
  std::vector<Timing> timings;
  run_passes(graph, passes, dumps, timings);
  return timings;
}

/// Those of the graph's first result, sorted.
std::string sources_after(const std::vector<std::string>& passes, const std::string& text) {
  const auto graph = graph_of(text);
  run(*graph, passes_named(passes, {}));
  std::vector<std::string> sources = graph->body.results.front().node->origin.sources;
  std::ranges::sort(sources);
  return join(sources);
}

TEST_CASE("a composite stays whole only where its device has a kernel for it") {
  const auto graph = graph_of(R"(graph(%x: f32[n]) {
    %a = softmax(%x, axis = 0) (%p: f32[n]) { %0 = exp(%p) yield %0 }
    %y = composite(%a, name = "f") on(cuda:0) (%p: f32[n]) {
      %1 = softmax(%p, axis = 0) (%q: f32[n]) { %2 = sin(%q) yield %2 }
      yield %1
    }
    return %y
  })");
  expand_composites(*graph, [](const Node& node) {
    return node.op == Op::softmax && !node.origin.device.is_gpu();
  });
  REQUIRE(graph->body.nodes.size() == 2);
  CHECK(graph->body.nodes[0]->op == Op::softmax);
  CHECK(graph->body.nodes[1]->op == Op::sin);
}

TEST_CASE("the driver times each pass, and blames the one that breaks the graph") {
  const auto graph = graph_of("graph(%x: f32[n]) { %a = neg(%x) %y = abs(%a) return %y }");
  const Pass harmless = {"harmless", [](Graph&) { return true; }};
  const Pass reverse = {"reverse", [](Graph& each) {
                          std::ranges::reverse(each.body.nodes);
                          return true;
                        }};
  CHECK(join(run(*graph, {harmless, harmless}), " ", std::mem_fn(&Timing::step)) ==
        "harmless harmless");
  CHECK_THROWS_WITH(run(*graph, {harmless, reverse, harmless}),
                    mentions("the pass 'reverse' failed") && mentions("node 'y'"));
}

TEST_CASE("an unknown pass is refused with the known ones") {
  CHECK_THROWS_WITH(passes_named({"simplfy"}, {}), mentions("'simplfy'") && mentions("simplify"));
}

TEST_CASE("a replacement has the names of the nodes whose work it took over") {
  CHECK(sources_after({"simplify"}, R"(
    graph(%x: f32[n, 6]) {
      %flat = reshape(%x) : f32[6*n]
      %split = reshape(%flat) : f32[n, 2, 3]
      return %split
    })") == "flat, split");
  CHECK(sources_after({"merge"}, "graph(%x: f32[n]) { %a = neg(%x) %b = neg(%x) return %a, %b }") ==
        "a, b");
  CHECK(sources_after({"expand"}, R"(
    graph(%x: f32[n]) {
      %layer = composite(%x, name = "f") (%p: f32[n]) { %0 = neg(%p) yield %0 }
      return %layer
    })") == "layer");
  CHECK(sources_after({"fold-scales"}, R"(
    graph(%x: f32[2]) {
      %0 = constant([0.3, 2, 3, 4]) : f32[2, 2]
      %1 = constant([3, 5]) : f32[2]
      %dense = dot(%x, %0)
      %norm = mul(%dense, %1)
      return %norm
    })") == "dense, norm");
}

}  // namespace
}  // namespace brz::testing
