// Runs the files in cases/. Each names its passes, and then holds cases of two kinds:
//
//   # passes: simplify dead-code
//   # case: what is rewritten
//   graph(...) { ... }
//   # becomes
//   graph(...) { ... }
//   # case: what must be left alone
//   graph(...) { ... }
//   # stays
//
// The names of nodes are not compared.
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "interpreter/interpreter.h"
#include "ir/analysis/queries.h"
#include "ir/text/text.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

struct Case {
  std::string title;
  std::vector<std::string> passes;
  std::string before;
  std::string after;
};

std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases;
  std::vector<std::string> passes;
  std::string* section = nullptr;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("# passes:")) {
      std::istringstream names(line.substr(line.find(':') + 1));
      passes.assign(std::istream_iterator<std::string>(names), {});
    } else if (line.starts_with("# case:")) {
      section = &cases.emplace_back(Case{line, passes}).before;
    } else if (section != nullptr && (line == "# becomes" || line == "# stays")) {
      section = &cases.back().after;
      if (line == "# stays") *section = cases.back().before;
    } else if (section != nullptr) {
      *section += line + '\n';
    }
  }
  return cases;
}

std::string nameless_text(const Graph& graph) {
  const auto copy = copy_of(graph);
  for_each_node(copy->body, [](Node& node) { node.origin.sources.clear(); });
  return to_text(*copy);
}

/// Nothing if the run fails.
std::optional<std::vector<Tensor>> outcome(const Graph& graph, const std::vector<Tensor>& inputs) {
  try {
    return interpret(graph, inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void check_case(const Case& test) {
  const auto before = graph_of(test.before);
  const auto after = graph_of(test.before);
  DumpFolder dumps;
  std::vector<Timing> timings;
  run_passes(*after, passes_named(test.passes, {}), dumps, timings);

  CHECK(nameless_text(*after) == nameless_text(*graph_of(test.after)));
  CHECK(to_text(*copy_of(*after)) == to_text(*after));
  for (const int64_t size : {0, 1, 2, 7}) {
    INFO("at size " << size);
    const std::vector<Tensor> inputs = small_inputs(*before, {{"", size}});
    const auto expected = outcome(*before, inputs);
    const auto actual = outcome(*after, inputs);
    CHECK(actual.has_value() == expected.has_value());
    if (actual && expected) CHECK_SAME(*actual, *expected);
  }
}

TEST_CASE("passes give the expected graphs, which compute the same") {
  const std::filesystem::directory_iterator folder(BRAZE_SOURCE_DIR "/tests/passes/cases");
  const std::set<std::filesystem::path> files(folder, {});
  CHECK_FALSE(files.empty());
  for (const std::filesystem::path& file : files) {
    INFO(file.filename());
    const std::vector<Case> cases = read_cases(file);
    CHECK_FALSE(cases.empty());
    for (const Case& test : cases) {
      INFO(test.title);
      CHECK_NOTHROW(check_case(test));
    }
  }
}

}  // namespace
}  // namespace brz::testing
