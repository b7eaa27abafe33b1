#include <cmath>

#include "ir/analysis/queries.h"
#include "ir/text/text.h"
#include "tests/support/catch.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

/// A graph whose one composite has this head, and negates its operand.
std::string with_composite(int version, std::string_view head, std::string_view inner = "neg(%p)") {
  return fmt::format(
      "bir {} graph(%x: f32[n, 4]) {{ %y = {} (%p: f32[n, 4]) {{ %q = {} yield %q }} return %y }}",
      version, head, inner);
}

Op kind_in(const std::string& text) { return parse_graph(text)->body.nodes.front()->op; }

TEST_CASE("a composite keeps to the contract of its kind") {
  CHECK(kind_in(with_composite(2, "softmax(%x, axis = 1)")) == Op::softmax);
  CHECK_THROWS_WITH(kind_in(with_composite(2, "softmax(%x)")),
                    mentions("needs the attribute 'axis'"));
  CHECK_THROWS_WITH(kind_in(with_composite(2, "softmax(%x, axis = 2)")), mentions("out of range"));
  CHECK_THROWS_WITH(
      kind_in(with_composite(2, "softmax(%x, axis = 1)", "transpose(%p, permutation = [1, 0])")),
      mentions("must have the shape [n, 4]"));
  CHECK_THROWS_WITH(kind_in(with_composite(2, R"(fused_attention(%x, undefined_rows = "none"))")),
                    mentions("must be one of stay, zero_if_masked, zero"));
  CHECK_THROWS_WITH(kind_in(with_composite(2, R"(composite(%x, name = "f", settings = [1]))")),
                    mentions("no attribute 'settings'"));
}

TEST_CASE("a float attribute is written and read exactly") {
  for (const std::string number : {"1e-05", "-0", "0.1", "3.4028235e+38", "1e-45", "-inf", "nan"}) {
    const std::string text = fmt::format(
        "bir 2 graph(%x: f32[4]) {{ %y = rms_norm(%x, %x, axis = 0, epsilon = {}) "
        "(%p: f32[4], %s: f32[4]) {{ yield %p }} return %y }}",
        number);
    CHECK_THAT(to_text(*parse_graph(text)), mentions("epsilon = " + number + ")"));
  }
}

TEST_CASE("a composite of version 1 gets a kind only if it keeps to that contract") {
  const auto kind_of = [](std::string_view attributes) {
    return kind_in(with_composite(1, fmt::format("composite(%x, {})", attributes)));
  };
  CHECK(kind_of(R"(name = "softmax", settings = [1])") == Op::softmax);
  for (const char* other :
       {R"(name = "softmax")", R"(name = "softmax", settings = [7])",
        R"(name = "neg", settings = [1])", R"(name = "winograd", settings = [1])",
        R"(name = "resize", settings = [9, 9, 9, 0, 0, 0, 0])", R"(name = "f")"}) {
    CHECK(kind_of(other) == Op::composite);
  }
}

}  // namespace
}  // namespace brz::testing
