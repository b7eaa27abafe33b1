#include <set>

#include "interpreter/interpreter.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

/// Its kernels pack the weights at load, run in a loop, and follow an opaque op.
std::unique_ptr<Graph> model() {
  return graph_of(R"(
    graph(%x: f32[n, 300]) {
      %0 = constant(2) : f32[300, 300]
      %dense = dot(%x, %0)
      %1 = constant(true) : bool[]
      %2, %repeat = while(%1, %1, %dense) (%3: bool[], %4: f32[n, 300]) {
        %5 = constant(false) : bool[]
        %highest = scan(%4, axis = 0, combine = max)
        yield %3, %5, %highest
      }
      %places = nonzero(%x) : i64[2, m]
      %total = reduce(%places, axes = [1], combine = add)
      return %repeat, %total
    })");
}

void check_answers(const Executor& executor) {
  const auto graph = model();
  for (const int64_t size : {3, 0, 1}) {
    const std::vector<Tensor> inputs = small_inputs(*graph, {{"n", size}});
    CHECK_SAME(executor.run(inputs), interpret(*graph, inputs), Tolerance{1e-9});
  }
}

/// The nodes with a kernel of their own that run that way, sorted.
std::string nodes_that_ran(const Executor& executor, bool compiled) {
  std::set<std::string> nodes;
  for (const ClusterReport& cluster : executor.report()) {
    if (cluster.compiled == compiled) nodes.insert(cluster.nodes.begin(), cluster.nodes.end());
  }
  std::erase_if(nodes, [](const std::string& name) { return name == "places"; });
  return join(nodes);
}

struct Rehearsal {
  explicit Rehearsal(const std::string& fault, bool fallback = true)
      : executor(compile_copy(*model(), {.fault = parse_fault(fault)}),
                 {.threads = 2,
                  .fallback = fallback,
                  .fault = parse_fault(fault),
                  .warn = [this](const std::string& text) { warnings.push_back(text); }}) {}

  std::vector<std::string> warnings;
  Executor executor;
};

std::string cause_of(const std::string& stage) {
  if (stage == "llvm") return "failed to compile: fatal error in LLVM: Cannot select";
  return "failed to " + stage + ": injected fault";
}

TEST_CASE("when a pass fails, the whole graph is interpreted") {
  const Rehearsal rehearsal("pass");
  check_answers(rehearsal.executor);
  REQUIRE(rehearsal.warnings.size() == 1);
  CHECK_THAT(rehearsal.warnings[0], mentions("the pass 'fault'") && mentions("injected fault"));
  CHECK(nodes_that_ran(rehearsal.executor, true).empty());
  CHECK_THROWS_WITH(Rehearsal("pass", false), mentions("fallback is off"));
}

TEST_CASE("with no kernel left, the interpreter gives the answer") {
  const std::string stage = GENERATE("compile", "llvm", "load");
  const Rehearsal rehearsal(stage);
  check_answers(rehearsal.executor);
  REQUIRE(rehearsal.warnings.size() == 1);
  CHECK_THAT(rehearsal.warnings[0], mentions(cause_of(stage)));
  CHECK(nodes_that_ran(rehearsal.executor, true).empty());
  CHECK(nodes_that_ran(rehearsal.executor, false) == "dense, highest, total");
  for (const ClusterReport& cluster : rehearsal.executor.report()) {
    CHECK_THAT(cluster.reason.value_or(""), mentions(cause_of(stage)) || mentions("opaque op"));
  }
}

TEST_CASE("when one kernel fails, the others stay compiled") {
  const std::string stage = GENERATE("compile", "llvm", "load");
  std::set<std::string> fell_back;
  const size_t kernels = compile_copy(*model()).kernels.size();
  for (size_t kernel = 0; kernel < kernels; ++kernel) {
    INFO(stage << ":" << kernel);
    const Rehearsal rehearsal(fmt::format("{}:{}", stage, kernel));
    check_answers(rehearsal.executor);
    REQUIRE(rehearsal.warnings.size() == 1);
    CHECK_THAT(rehearsal.warnings[0], mentions(cause_of(stage)) && !mentions("more of the"));
    CHECK_FALSE(nodes_that_ran(rehearsal.executor, true).empty());
    fell_back.insert(nodes_that_ran(rehearsal.executor, false));
  }
  fell_back.erase("");  // the kernel that copies a carried constant has no name
  CHECK(fell_back == std::set<std::string>{"dense", "highest", "total"});
}

TEST_CASE("with fallback off, a failed kernel is an error") {
  const std::string stage = GENERATE("compile", "llvm", "load");
  CHECK_THROWS_WITH(Rehearsal(stage + ":1", false),
                    mentions(cause_of(stage)) && mentions("fallback is off"));
}

TEST_CASE("after a fatal error in LLVM, the process compiles the next graph") {
  const Executable broken = compile_copy(*model(), {.threads = 1, .fault = parse_fault("llvm:0")});
  CHECK_THAT(broken.kernels.at(0).failure, mentions("Cannot select"));
  CHECK(broken.kernels.at(1).failure.empty());

  const auto executor = compile_fully(*model());
  CHECK(nodes_that_ran(*executor, true) == "dense, highest, total");
  check_answers(*executor);
}

TEST_CASE("a fault that is never reached causes no warning, and a misspelt one is refused") {
  CHECK(Rehearsal("compile:99").warnings.empty());
  for (const char* text : {"", "link", "load:", "load:-1", "load:1x"}) {
    CHECK_THROWS_WITH(parse_fault(text), mentions("no fault to inject"));
  }
}

}  // namespace
}  // namespace brz::testing
