#include <algorithm>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

Tensor counting(const Ints& dims) {
  return i32(dims, all_axes(element_count(to_shape(dims)).constant()));
}

TEST_CASE("iota, sizes and reshape follow the run's sizes") {
  const auto results = run_text(R"((%x: i32[n, 3]) {
    %rows = iota(axis = 0) : f16[n, 2]
    %columns = iota(axis = 1) : u8[n, 2]
    %sizes = sizes(values = [n, 130*n]) : u8[2]
    %flat = reshape(%x) : i32[3*n]
    %stored = copy(%flat)
    return %rows, %columns, %sizes, %stored
  })",
                                {counting({2, 3})});
  CHECK_SAME(results, {Tensor::from_ints(DType::f16, {2, 2}, {0, 0, 1, 1}),
                       Tensor::from_ints(DType::u8, {2, 2}, {0, 1, 0, 1}),
                       Tensor::from_ints(DType::u8, {2}, {2, 4}), counting({6})});
}

TEST_CASE("transpose matches its definition") {
  const DType dtype = GENERATE(DType::u8, DType::f16, DType::f32, DType::i64);
  const Ints dims = GENERATE(Ints{70, 67}, Ints{3, 1, 66, 5}, Ints{2, 0, 3}, Ints{1, 1});
  Random random(2);
  const Tensor x = random_tensor(random, dtype, dims, 0, 200);
  Ints permutation = all_axes(x.rank());
  while (std::ranges::next_permutation(permutation).found) {
    const Ints inverse = inverse_permutation(permutation);
    CHECK_SAME(evaluate(x, [&](Value v) { return transpose(v, permutation); }),
               tabulate(dtype, permuted(dims, permutation),
                        [&](const Ints& index) { return at(x, permuted(index, inverse)); }));
  }
}

TEST_CASE("broadcast finds at run time which sizes are 1") {
  const auto graph = parse(R"((%x: i32[a, b], %like: i32[n, m]) {
    %wide = broadcast(%x) : i32[2, n, m]
    return %wide
  })");
  const auto run = [&](const Ints& from, const Ints& to) {
    return run_graph(*graph, {counting(from), counting(to)})[0];
  };
  CHECK_SAME(run({1, 2}, {2, 2}), i32({2, 2, 2}, {0, 1, 0, 1, 0, 1, 0, 1}));
  CHECK_SAME(run({2, 1}, {2, 2}), i32({2, 2, 2}, {0, 0, 1, 1, 0, 0, 1, 1}));
  CHECK_SAME(run({1, 1}, {3, 5000}), i32({2, 3, 5000}, {0}));
  CHECK_SAME(run({1, 2}, {0, 2}), i32({2, 0, 2}, {}));
  CHECK_THROWS_WITH(run({2, 2}, {3, 2}), mentions("node 'wide'") && mentions("i32[2, 3, 2]"));
}

TEST_CASE("slice steps in both directions") {
  const auto run = [](const Shape& starts, const Shape& shape, const Ints& steps) {
    return evaluate(counting({3, 4}), [&](Value v) { return slice(v, starts, shape, steps); });
  };
  CHECK_SAME(run({1, 1}, {2, 2}, {1, 2}), i32({2, 2}, {5, 7, 9, 11}));
  CHECK_SAME(run({2, 3}, {2, 4}, {-2, -1}), i32({2, 4}, {11, 10, 9, 8, 3, 2, 1, 0}));
  CHECK_SAME(run({1, 2}, {1, 1}, {INT64_MAX, 1}), i32({1, 1}, {6}));
  CHECK_SAME(run({99, 0}, {0, 4}, {1, 1}), i32({0, 4}, {}));
}

TEST_CASE("pad fills the edges and the gaps") {
  const auto run = [](const Tensor& x) {
    return evaluate(x, [](Value v) { return pad(v, 9, {1, 0}, {0, 1}, {0, 1}); });
  };
  CHECK_SAME(run(counting({2, 2})), i32({3, 4}, {9, 9, 9, 9, 0, 9, 1, 9, 2, 9, 3, 9}));
  CHECK_SAME(run(counting({0, 0})), i32({1, 1}, {9}));
}

TEST_CASE("concat joins parts, empty ones too") {
  const auto join_on = [](int64_t axis, const std::vector<Tensor>& parts) {
    return evaluate(parts, [&](const Values& v) { return concat(v, axis); });
  };
  CHECK_SAME(join_on(1, {counting({2, 1}), counting({2, 0}), counting({2, 2})}),
             i32({2, 3}, {0, 0, 1, 1, 2, 3}));
  CHECK_SAME(join_on(0, {counting({0, 2}), counting({1, 2})}), counting({1, 2}));
}

Tensor run_gather(const std::vector<Tensor>& operands, int64_t axis, bool wrap) {
  return evaluate(operands, [&](const Values& v) {
    return gather(v[0], {v.begin() + 1, v.end()}, axis, wrap);
  });
}

TEST_CASE("concat appends in place only to what nothing else reads") {
  const auto results = run_text(R"((%x: i64[1]) {
    %a = neg(%x)
    %b = concat(%a, %x, %a, axis = 0)
    %roomy = concat(%b, %x, axis = 0)
    %left = concat(%roomy, %x, axis = 0)
    %minus = neg(%x)
    %right = concat(%roomy, %minus, axis = 0)
    %twice = concat(%right, %right, axis = 0)
    return %left, %twice
  })",
                                {i64({1}, {1})});
  CHECK_SAME(results,
             {i64({5}, {-1, 1, -1, 1, 1}), i64({10}, {-1, 1, -1, 1, -1, -1, 1, -1, 1, -1})});
}

TEST_CASE("gather takes indices of every integer type on any axes") {
  const Tensor data = counting({2, 3, 2});
  for (const DType dtype : kArithmeticDTypes) {
    if (!is_integer(dtype)) continue;
    CHECK_SAME(run_gather({data, Tensor::from_ints(dtype, {2}, {2, 0})}, 1, false),
               i32({2, 2, 2}, {4, 5, 0, 1, 10, 11, 6, 7}));
  }
  CHECK_SAME(run_gather({data, i64({}, {-1})}, 0, true), i32({3, 2}, {6, 7, 8, 9, 10, 11}));
  CHECK_SAME(run_gather({data, i64({2}, {2, -3}), i32({2}, {0, 1})}, 1, true),
             i32({2, 2}, {4, 1, 10, 7}));
  CHECK_SAME(run_gather({counting({0, 2}), i64({0}, {})}, 0, false), counting({0, 2}));
}

TEST_CASE("an index out of range names the node, the index and the size") {
  const Tensor data = counting({2, 3});
  CHECK_THROWS_WITH(run_gather({data, i32({2}, {0, 3})}, 1, true),
                    "node 'subject' (gather): index 3 is out of range for axis 1 of size 3");
  CHECK_THROWS_WITH(run_gather({data, i32({1}, {-1})}, 0, false), mentions("index -1"));
  CHECK_THROWS_WITH(run_gather({data, i32({1}, {-3})}, 0, true), mentions("index -3"));
  CHECK_THROWS_WITH(run_gather({data, Tensor::from_ints(DType::u64, {1}, {-1})}, 0, true),
                    mentions("index 18446744073709551615"));
  CHECK_THROWS_WITH(evaluate({data, counting({1, 3}), i64({1}, {2})},
                             [](const Values& v) { return scatter(v[0], v[1], {v[2]}, 0, false); }),
                    "node 'subject' (scatter): index 2 is out of range for axis 0 of size 2");
}

TEST_CASE("scatter applies its updates in order") {
  const DType dtype = GENERATE(DType::i16, DType::bf16, DType::f64);
  const auto of = [&](const Ints& values) { return Tensor::from_ints(dtype, {2, 3}, values); };
  const auto run = [&](std::optional<Op> combine) {
    return evaluate({of({1, 2, 3, 4, 5, 6}), of({7, 8, 2, 1, 2, 3}), i64({3}, {2, 0, -1})},
                    [&](const Values& v) { return scatter(v[0], v[1], {v[2]}, 1, true, combine); });
  };
  CHECK_SAME(run({}), of({8, 2, 2, 2, 5, 3}));
  CHECK_SAME(run(Op::add), of({9, 2, 12, 6, 5, 10}));
  CHECK_SAME(run(Op::mul), of({8, 2, 42, 8, 5, 18}));
  CHECK_SAME(run(Op::min), of({1, 2, 2, 2, 5, 1}));
}

TEST_CASE("scatter overwrites its data only when nothing else reads it") {
  const auto results = run_text(R"((%x: i64[3]) {
    %order = neg(%x)
    %own = scatter(%order, %order, %order, axis = 0, wrap = 1)
    %data = neg(%x)
    %view = reshape(%data) : i64[3, 1]
    %changed = scatter(%data, %x, %x, axis = 0)
    return %own, %view, %changed
  })",
                                {i64({3}, {1, 2, 0})});
  CHECK_SAME(results, {i64({3}, {0, -2, -1}), i64({3, 1}, {-1, -2, 0}), i64({3}, {0, 1, 2})});
}

TEST_CASE("nonzero lists indices in row-major order") {
  CHECK_SAME(evaluate(f32({2, 3}, {0, 1, -0.0, kNaN, 0, -2}), nonzero),
             i64({2, 3}, {0, 1, 1, 1, 0, 2}));
  CHECK_SAME(evaluate(bools({2}, {0}), nonzero), i64({1, 0}, {}));
  CHECK_SAME(evaluate(i32({}, {5}), nonzero), i64({0, 1}, {}));
  CHECK_SAME(evaluate(i32({3, 0}, {}), nonzero), i64({2, 0}, {}));
}

}  // namespace
}  // namespace brz::testing
