#include <atomic>
#include <cstring>
#include <thread>

#include "interpreter/interpreter.h"
#include "tests/support/catch.h"
#include "tests/support/compiled.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

TEST_CASE("each result owns its memory") {
  const auto graph = graph_of(R"(
    graph(%x: f32[n]) {
      %table = constant(4) : f32[70000]
      %at_load = sqrt(%table)
      %view = reshape(%x) : f32[1, n]
      %y = neg(%x)
      %same = reshape(%y) : f32[n, 1]
      return %x, %view, %table, %at_load, %y, %y as again, %same
    })");
  const std::vector<Tensor> inputs = {f32({3}, {1, 2, 3})};
  const std::vector<Tensor> expected = interpret(*graph, {{inputs[0].clone()}});
  auto executor = GENERATE(true, false)
                      ? compile_fully(*graph)
                      : std::make_unique<Executor>(Executable{copy_of(*graph)}, ExecutorOptions());

  const std::vector<Tensor> overwritten = executor->run(inputs);
  const std::vector<Tensor> kept = executor->run(inputs);
  for (size_t i = 0; i < overwritten.size(); ++i) {
    CHECK_SAME(overwritten[i], expected[i]);
    std::memset(overwritten[i].data(), 0xFF, overwritten[i].bytes());
  }
  CHECK_SAME(executor->run(inputs), expected);
  executor.reset();
  CHECK_SAME(kept, expected);
}

TEST_CASE("inputs need not be aligned") {
  const auto graph =
      graph_of("graph(%x: f64[n, n]) { %p = dot(%x, %x) %y = add(%p, %x) return %y }");
  const std::vector<Tensor> inputs = small_inputs(*graph, {{"n", 19}});
  CHECK_SAME(compile_fully(*graph)->run({{misaligned(inputs[0])}}), interpret(*graph, inputs),
             Tolerance{1e-9});
}

/// Throws once the run is well under way.
std::function<void()> impatient() {
  return [calls = 0]() mutable {
    if (++calls == 5) throw Error(ErrorKind::interrupted, "enough");
  };
}

TEST_CASE("polling stops an endless loop, and the executor still works") {
  const auto executor = compile_fully(*graph_of(R"(
    graph(%go: bool[], %x: f32[n]) {
      %y = while(%go, %x) (%p: f32[n]) {
        %q = neg(%p)
        yield %go, %q
      }
      return %y
    })"));
  const Tensor x = f32({2}, {1, 2});
  CHECK_THROWS_WITH(executor->run({{bools({}, {1}), x}}, impatient()), "enough");
  CHECK_SAME(executor->run({{bools({}, {0}), x}})[0], x);
}

TEST_CASE("polling stops nested loops of few trips each") {
  // 200^6 trips in all.
  std::string nest = "%r0 = neg(%p1)";
  for (int depth = 1; depth <= 6; ++depth) {
    nest = fmt::format(R"(
      %c{0}, %r{0} = while(%go, %count, %p{1}) (%i{0}: i64[], %p{0}: f32[]) {{
        {3}
        %j{0} = sub(%i{0}, %one)
        %more{0} = ge(%j{0}, %one)
        yield %more{0}, %j{0}, %r{2}
      }})",
                       depth, depth + 1, depth - 1, nest);
  }
  const auto executor = compile_fully(*graph_of(
      "graph(%go: bool[], %count: i64[], %one: i64[], %p7: f32[]) {" + nest + "return %r6 }"));
  CHECK_THROWS_WITH(
      executor->run({{bools({}, {1}), i64({}, {200}), i64({}, {1}), f32({}, {1})}}, impatient()),
      "enough");
}

TEST_CASE("polling stops one long kernel") {
  const auto executor = compile_fully(*graph_of(R"(
    graph(%x: f32[n]) {
      %wide = broadcast(%x) : f32[n, n]
      %rows = iota(axis = 0) : f32[n, n]
      %products = mul(%wide, %rows)
      %y = reduce(%products, axes = [1], combine = add)
      return %y
    })"));
  CHECK_THROWS_WITH(executor->run({{f32({3'000'000}, {1})}}, impatient()), "enough");
}

TEST_CASE("many threads run one executor at different sizes") {
  const auto graph = graph_of(R"(
    graph(%x: f32[n, n]) {
      %p = dot(%x, %x)
      %s = scan(%p, axis = 0, combine = max)
      %places = nonzero(%x) : i64[2, m]
      %total = reduce(%places, axes = [1], combine = add)
      %y = dot(%s, %x)
      return %y, %total
    })");
  const auto executor = compile_fully(*graph);
  std::atomic<int> wrong{0};
  std::vector<std::jthread> callers;
  for (const int64_t size : {0, 1, 17, 64, 90}) {
    callers.emplace_back([&, size] {
      const std::vector<Tensor> inputs = small_inputs(*graph, {{"n", size}});
      const std::vector<Tensor> expected = interpret(*graph, inputs);
      for (int run = 0; run < 100; ++run) {
        wrong += difference(executor->run(inputs), expected, Tolerance{1e-9}).empty() ? 0 : 1;
      }
    });
  }
  callers.clear();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace brz::testing
