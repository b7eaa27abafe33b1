#include "tests/support/random_graph.h"

#include <set>

#include "ir/analysis/queries.h"
#include "ir/checks/verifier.h"
#include "ir/text/text.h"
#include "tests/interpreter/evaluate.h"
#include "tests/interpreter/rival.h"

namespace brz::testing {
namespace {

TEST_CASE("random graphs verify and round-trip through text", "[random]") {
  for (auto [seed, end] = seed_range(100); seed < end; ++seed) {
    CAPTURE(seed);
    const RandomGraph sample = random_graph(seed);
    verify(*sample.graph);
    const std::string text = to_text(*sample.graph);
    CHECK((to_text(*parse_graph(text)) == text));
    CHECK((to_text(*random_graph(seed).graph) == text));
  }
}

TEST_CASE("two correct implementations agree on random graphs", "[random]") {
  for (auto [seed, end] = seed_range(100); seed < end; ++seed) {
    CAPTURE(seed);
    const RandomGraph sample = random_graph(seed);
    for (uint64_t draw = 0; draw < 4; ++draw) {
      CAPTURE(draw);
      const std::vector<Tensor> inputs = sample.draw_inputs(draw);
      CHECK_SAME(run_rival(*sample.graph, inputs), run_graph(*sample.graph, inputs),
                 sample.tolerances);
    }
  }
}

TEST_CASE("a random graph gives the same results with its inputs as constants", "[random]") {
  for (auto [seed, end] = seed_range(100); seed < end; ++seed) {
    CAPTURE(seed);
    const RandomGraph sample = random_graph(seed);
    const std::vector<Tensor> inputs = sample.draw_inputs(seed % 5);
    const auto closed = with_constant_inputs(*sample.graph, inputs);
    verify(*closed);
    CHECK_SAME(run_graph(*closed, {}), interpret(*sample.graph, inputs));
  }
}

TEST_CASE("random graphs cover every op and type, and most tolerances are tight") {
  std::set<Op> ops = {Op::parameter, Op::fusion, Op::cluster};  // made by passes
  // These have no compiled form to compare, and tests of their own.
  for (int op = 0; op < kOpCount; ++op) {
    const auto each = static_cast<Op>(op);
    if (has_trait(each, Trait::opaque) || has_trait(each, Trait::hands_over)) ops.insert(each);
    // The kinds of composite all run as their regions do.
    if (has_trait(each, Trait::composite) && each != Op::composite) ops.insert(each);
  }
  std::set<DType> dtypes;
  int outputs = 0;
  int tight = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    const RandomGraph sample = random_graph(seed);
    for_each_node(sample.graph->body, [&](const Node& node) {
      ops.insert(node.op);
      for (const Type& type : node.types) dtypes.insert(type.dtype);
    });
    for (const Tolerance tolerance : sample.tolerances) {
      ++outputs;
      tight += tolerance.absolute < 1e-3 ? 1 : 0;
    }
  }
  CHECK(std::ssize(ops) == kOpCount);
  CHECK(dtypes.size() == kArithmeticDTypes.size());
  CHECK(tight > outputs * 3 / 4);
}

TEST_CASE("options narrow what random graphs contain") {
  const RandomGraphOptions options{.dtypes = {DType::f32},
                                   .symbolic_sizes = false,
                                   .layers = false,
                                   .control_flow = false,
                                   .data_dependent_sizes = false};
  for (uint64_t seed = 0; seed < 30; ++seed) {
    bool plain = true;
    for_each_node(random_graph(seed, options).graph->body, [&](const Node& node) {
      plain = plain && node.regions.empty() && !has_trait(node.op, Trait::product) &&
              is_static(node.type().shape) && node.type().dtype != DType::f16;
    });
    CHECK(plain);
  }
}

}  // namespace
}  // namespace brz::testing
