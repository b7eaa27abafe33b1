#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

TEST_CASE("if runs one branch, and defines the sizes of its results") {
  const auto graph = parse(R"((%c: bool[], %x: i32[n]) {
    %outer = neg(%x)
    %y = if(%c) : i32[m] {
      %twice = concat(%outer, %x, axis = 0)
      yield %twice
    } {
      yield %outer
    }
    %m = sizes(values = [m]) : i64[]
    return %y, %m
  })");
  const Tensor x = i32({2}, {1, 2});
  CHECK_SAME(run_graph(*graph, {bools({}, {1}), x}), {i32({4}, {-1, -2, 1, 2}), i64({}, {4})});
  CHECK_SAME(run_graph(*graph, {bools({}, {0}), x}), {i32({2}, {-1, -2}), i64({}, {2})});
}

TEST_CASE("a branch that is not taken cannot fail, even on constants") {
  const auto graph = parse(R"((%c: bool[]) {
    %table = constant([1, 2]) : i32[2]
    %index = constant(5) : i64[]
    %zero = constant(0) : i32[]
    %y = if(%c) {
      %bad = gather(%table, %index, axis = 0)
      yield %bad
    } {
      yield %zero
    }
    return %y
  })");
  const Interpreter interpreter(*graph);
  RunContext context;
  const auto run = [&](int64_t c) { return interpreter.run(std::vector{bools({}, {c})}, context); };
  CHECK_THROWS_WITH(run(1), mentions("node 'bad'"));
  CHECK_SAME(run(0)[0], i32({}, {0}));
  CHECK_THROWS_WITH(run(1), mentions("node 'bad'"));
}

TEST_CASE("a cluster in a branch takes over the operands that die there, and no others") {
  const auto graph = parse(R"((%c: bool[], %x: i32[n]) {
    %dying = neg(%x)
    %living = add(%x, %x)
    %y = if(%c) {
      %own = mul(%x, %x)
      %r = cluster(%own, %dying, %living) : i32[n] (%p: i32[n], %q: i32[n], %s: i32[n]) {
        %steps = iota(axis = 0) : i32[n]
        %first = add(%steps, %p)
        %second = add(%q, %first)
        %third = mul(%s, %second)
        yield %third
      }
      yield %r
    } {
      yield %dying
    }
    return %y, %living
  })");
  const Tensor x = i32({2}, {3, 5});
  CHECK_SAME(run_graph(*graph, {bools({}, {1}), x}), {i32({2}, {36, 210}), i32({2}, {6, 10})});
  CHECK_SAME(run_graph(*graph, {bools({}, {0}), x}), {i32({2}, {-3, -5}), i32({2}, {6, 10})});
}

TEST_CASE("while carries values whose sizes change") {
  const auto graph = parse(R"((%trips: i64[], %x: i64[1]) {
    %zero = constant(0) : i64[]
    %one = constant(1) : i64[]
    %outer = neg(%x)
    %go = lt(%zero, %trips)
    %count, %list = while(%go, %zero, %x) : i64[], i64[total] (%i: i64[], %so_far: i64[k]) {
      %length = sizes(values = [k]) : i64[1]
      %item = add(%outer, %length)
      %longer = concat(%so_far, %item, axis = 0)
      %next = add(%i, %one)
      %again = lt(%next, %trips)
      yield %again, %next, %longer
    }
    %total = sizes(values = [total]) : i64[]
    return %list, %total
  })");
  const Tensor x = i64({1}, {10});
  CHECK_SAME(run_graph(*graph, {i64({}, {3}), x}), {i64({4}, {10, -9, -8, -7}), i64({}, {4})});
  CHECK_SAME(run_graph(*graph, {i64({}, {0}), x}), {x, i64({}, {1})});
}

TEST_CASE("nested loops may swap and repeat their carried values") {
  const Tensor result = evaluate(i64({}, {4}), [](Value n) {
    Graph& graph = n.graph();
    const Value zero = scalar(graph, DType::i64, 0);
    const Value one = scalar(graph, DType::i64, 1);
    // Takes 1 + 2 + ... + n steps of Fibonacci's sequence.
    return loop(n > 0, {zero, zero, one}, [&](const Values& outer) {
      const Values inner = loop(n > 0, {zero, outer[1], outer[2], zero}, [&](const Values& v) {
        return Values{v[0] < outer[0], v[0] + 1, v[2], v[1] + v[2], v[2]};
      });
      return Values{outer[0] + 1 < n, outer[0] + 1, inner[3], inner[2]};
    })[1];
  });
  CHECK_SAME(result, i64({}, {55}));
}

TEST_CASE("poll can end an endless loop") {
  struct Impatient : RunContext {
    int polls = 0;
    void poll() override {
      if (++polls == 100) throw Error(ErrorKind::interrupted, "time is up");
    }
  } context;
  const auto graph = parse("(%c: bool[]) { while(%c) { yield %c } return %c }");
  CHECK_THROWS_WITH(Interpreter(*graph).run(std::vector{bools({}, {1})}, context), "time is up");
}

TEST_CASE("check fails with its message") {
  const auto graph = parse(R"((%c: bool[]) {
    %guard = check(%c, message = "the mask is empty")
    return %guard
  })");
  CHECK_SAME(run_graph(*graph, {bools({}, {1})})[0], bools({}, {1}));
  CHECK_THROWS_WITH(run_graph(*graph, {bools({}, {0})}), "node 'guard' (check): the mask is empty");
}

TEST_CASE("bind_size and nonzero define sizes, inside a cluster too") {
  const auto graph = parse(R"((%count: i64[]) {
    %found = cluster(%count) defines(n, k) (%c: i64[]) {
      bind_size(%c) defines(n) from("range")
      %numbers = iota(axis = 0) : i32[n]
      %inner = nonzero(%numbers) defines(k)
      yield %inner
    }
    %sizes = sizes(values = [n, k]) : i64[2]
    return %found, %sizes
  })");
  CHECK_SAME(run_graph(*graph, {i64({}, {3})}), {i64({1, 2}, {1, 2}), i64({2}, {3, 2})});
  CHECK_SAME(run_graph(*graph, {i64({}, {0})}), {i64({1, 0}, {}), i64({2}, {0, 0})});
  CHECK_THROWS_WITH(run_graph(*graph, {i64({}, {-2})}), mentions("'range'") && mentions("is -2"));
  CHECK_THROWS_WITH(run_graph(*graph, {i64({}, {INT64_MAX})}), mentions("at most"));
}

TEST_CASE("a node's requirements are checked before it runs") {
  const auto graph = parse("(%x: f32[n]) { %pairs = reshape(%x) : f32[n/2, 2] return %pairs }");
  CHECK_SAME(run_graph(*graph, {f32({4}, {1})})[0], f32({2, 2}, {1}));
  CHECK_THROWS_WITH(run_graph(*graph, {f32({5}, {1})}), mentions("'pairs'") && mentions("f32[5]"));

  Bindings sizes;
  RunContext context;
  sizes.set("n", 5);
  CHECK_THROWS_WITH(
      evaluate_node(*graph->body.nodes[0], std::vector{f32({5}, {1})}, sizes, context),
      mentions("'pairs'"));
}

TEST_CASE("a long chain of nodes needs no deep stack") {
  const Tensor result = evaluate(i32({}, {0}), [](Value x) {
    const Value one = scalar(x.graph(), DType::i32, 1);
    for (int i = 0; i < 100'000; ++i) x = x + one;
    return x;
  });
  CHECK_SAME(result, i32({}, {100'000}));
}

}  // namespace
}  // namespace brz::testing
