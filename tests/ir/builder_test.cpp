// The builder, and the contents of small tensors that it tracks.
#include "ir/builder.h"

#include "ir/analysis/contents.h"
#include "ir/checks/verifier.h"
#include "tests/support/catch.h"
#include "tests/support/samples.h"

namespace brz::testing {
namespace {

struct Building {
  Graph graph;
  Size n = Size::symbol("n");
  Size m = Size::symbol("m");
  Value x = input({n, 3});
  Value y = input({m, 1});
  Value flag = graph.add_input("flag", {DType::boolean, {}});

  Value input(Shape shape) { return graph.add_input("input", {DType::f32, std::move(shape)}); }
  Value numbers(const Ints& values) { return constant(graph, i64({std::ssize(values)}, values)); }
  static std::string type(Value value) { return to_string(value.type()); }
  static std::string contents(Value value) {
    const std::optional<Shape> known = known_contents(value);
    return known ? join(*known) : "unknown";
  }
};

TEST_CASE_METHOD(Building, "scalar ops broadcast, but never convert") {
  CHECK(type(x * 2 > 1) == "bool[n, 3]");
  CHECK(type(x + y) == "f32[broadcast(m, n), 3]");
  CHECK(type(select(flag, x, 0)) == "f32[n, 3]");
  CHECK_THROWS_WITH(x + input({4}), mentions("[n, 3] and [4] do not broadcast"));
  CHECK_THROWS_WITH(x + cast(x, DType::f64), mentions("f32[n, 3] and f64[n, 3] differ"));
}

TEST_CASE_METHOD(Building, "what changes nothing adds no node") {
  for (const Value same : {cast(x, DType::f32), reshape(x, {n, 3}), transpose(x, {0, -1}),
                           broadcast_to(x, {n, 3}), slice_axis(x, 0, 0, n), concat({x}, 0),
                           pad(x, 0, {0, 0}, {0, 0}), reduce(x, Op::add, {})}) {
    CHECK(same == x);
  }
  CHECK(graph.body.nodes.empty());
}

TEST_CASE_METHOD(Building, "axes count from either end") {
  CHECK(type(unsqueeze(x, {-1, 0})) == "f32[1, n, 3, 1]");
  CHECK(type(squeeze(y, {-1})) == "f32[m]");
  CHECK(type(move_axis(input({2, 3, 4}), -1, 0)) == "f32[4, 2, 3]");
  CHECK(type(reduce(x, Op::max, {-2}, true)) == "f32[1, 3]");
  CHECK_THROWS_WITH(squeeze(x, {1}), mentions("cannot squeeze axis 1"));
  CHECK_THROWS_WITH(reduce(x, Op::add, {1, -1}), mentions("axis 1 is given twice"));
  CHECK_THROWS_WITH(scan(x, Op::add, -3), mentions("axis -3 is out of range"));
}

TEST_CASE_METHOD(Building, "matmul follows NumPy") {
  CHECK(type(matmul(x, input({3}))) == "f32[n]");
  CHECK(type(matmul(input({3}), input({5, 3, 2}))) == "f32[5, 2]");
  CHECK(type(matmul(input({4, 1, n, 3}), input({5, 3, 2}))) == "f32[4, 5, n, 2]");
  CHECK(type(matmul(x, y)) == "f32[n, 1]");  // m is required to be 3
  CHECK_THROWS_WITH(matmul(x, input({4, 2})), mentions("cannot multiply"));
  verify(graph);
}

TEST_CASE_METHOD(Building, "control flow gives new symbols only to the sizes that vary") {
  const auto longer = [&](Value part) { return concat({part, x}, 0); };
  const Values chosen =
      branch(flag, [&] { return Values{x, x}; }, [&] { return Values{-x, longer(x)}; });
  const Values last = loop(flag, {x, x, x}, [&](const Values& carried) {
    return Values{flag, -carried[0], longer(carried[1]), carried[1]};
  });
  for (const Value steady : {chosen[0], last[0]}) CHECK(steady.type() == x.type());
  for (const Value varying : {chosen[1], last[1], last[2]}) {
    CHECK(varying.dim(0) != n);
    CHECK(varying.dim(0).as_symbol() != nullptr);
    CHECK(varying.dim(1) == 3);
  }
  verify(graph);
  CHECK_THROWS_WITH(branch(
                        flag, [&] { return Values{x}; }, [&] { return Values{flag}; }),
                    mentions("f32[n, 3] and then bool[]"));
}

TEST_CASE_METHOD(Building, "a requirement is settled now where it can be") {
  require_nonnegative(graph, n, "always");
  CHECK(count_ops(graph, Op::check) == 0);
  require_nonnegative(graph, n - m, "sometimes");
  CHECK(count_ops(graph, Op::check) == 1);
  CHECK_THROWS_WITH(require_nonnegative(graph, -n - 1, "never"), "never");
}

TEST_CASE_METHOD(Building, "shape arithmetic is tracked") {
  const Value shape = shape_value(graph, {n, 6, m});
  CHECK(contents(shape * 2 + 1) == "2*n + 1, 13, 2*m + 1");
  CHECK(contents(shape / 4) == "n/4, 1, m/4");
  CHECK(contents(gather(shape, {numbers({-1, 0})}, 0, true)) == "m, n");
  CHECK(contents(concat({slice_axis(shape, 0, 1, 2, -1), numbers({-1})}, 0)) == "6, n, -1");
  CHECK(contents(equal(shape, -1)) == "0, 0, 0");
  CHECK(contents(cast(shape, DType::i32)) == "n, 6, m");
  CHECK(to_size(reduce(shape, Op::mul, {0})) == 6 * n * m);
  CHECK(count_ops(graph, Op::bind_size) == 0);
}

TEST_CASE_METHOD(Building, "contents that would wrap, round otherwise or fail are not tracked") {
  const Value shape = shape_value(graph, {n});
  CHECK(contents(cast(shape, DType::i8)) == "unknown");
  CHECK(contents(cast(numbers({300}), DType::u8)) == "unknown");
  CHECK(contents(numbers({INT64_MAX}) + 1) == "unknown");
  CHECK(contents((shape - 5) / 2) == "unknown");
  CHECK(contents(numbers({7}) / shape) == "unknown");
  CHECK(contents(gather(shape, {numbers({1})}, 0, true)) == "unknown");
  CHECK(contents(gather(shape, {numbers({-1})}, 0, false)) == "unknown");
  CHECK(to_size(numbers({7}) / shape, "count") == Size::symbol("count"));
}

TEST_CASE_METHOD(Building, "a splat is found behind views") {
  const Value filled = transpose(full(graph, x.type(), 2.5), {1, 0});
  CHECK(splat_value(filled) == f32({}, {2.5}));
  CHECK_FALSE(splat_value(-filled));
  CHECK_FALSE(splat_value(numbers({1, 2})));
}

}  // namespace
}  // namespace brz::testing
