// Compiled code and the interpreter must agree on random graphs.
#include "tests/support/random_graph.h"

#include "interpreter/interpreter.h"
#include "ir/text/text.h"
#include "tests/ops/targets.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

constexpr uint64_t kDraws = 5;

RandomGraph sample_for(uint64_t seed) {
  return random_graph(seed, {.steps = 1 + static_cast<int>(seed % 8)});
}

/// What went wrong, or nothing.
template <class Check>
std::string outcome(const Check& check) {
  try {
    return check();
  } catch (const std::exception& error) {
    return error.what();
  }
}

TEST_CASE("compiled code agrees with the interpreter on random graphs") {
  const std::vector<std::string> targets = op_targets();
  const auto [first, end] = seed_range(300);
  for (uint64_t seed = first; seed < end; ++seed) {
    const RandomGraph sample = sample_for(seed);
    const std::string& target = targets[seed / 8 % targets.size()];
    INFO("seed " << seed << " for " << target);
    CHECK_THAT(outcome([&] {
                 const auto executor = compile_for(*sample.graph, target);
                 std::string wrong;
                 for (uint64_t draw = 0; draw < kDraws && wrong.empty(); ++draw) {
                   const std::vector<Tensor> inputs = sample.draw_inputs(draw);
                   wrong = difference(run_on_target(*executor, inputs),
                                      interpret(*sample.graph, inputs), sample.tolerances);
                 }
                 return wrong;
               }),
               Catch::Matchers::Equals(""));
  }
}

}  // namespace
}  // namespace brz::testing
