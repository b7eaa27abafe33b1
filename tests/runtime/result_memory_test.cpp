#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

TEST_CASE("a large result's memory is used again once it is dropped, and not before") {
  auto executor = compile_fully(*graph_of("graph(%x: f32[n]) { %y = neg(%x) return %y }"));
  const auto run = [&](double value) {
    return executor->run(std::vector{f32({100'000}, {value})}).front();
  };
  Tensor first = run(1);
  const Tensor second = run(2);
  CHECK_SAME(first, f32({100'000}, {-1}));
  const std::byte* dropped = std::exchange(first, {}).data();
  const Tensor third = run(3);
  CHECK(third.data() == dropped);
  executor.reset();
  CHECK_SAME(second, f32({100'000}, {-2}));
  CHECK_SAME(third, f32({100'000}, {-3}));
}

}  // namespace
}  // namespace brz::testing
