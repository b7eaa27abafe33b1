#include <algorithm>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

Tensor run_reduce(const Tensor& x, Op combine, const Ints& axes) {
  return evaluate(x, [&](Value v) { return reduce(v, combine, axes); });
}

TEST_CASE("reduce sums over every set of axes") {
  const Ints dims = GENERATE(Ints{3, 1, 7, 2}, Ints{2, 2051}, Ints{1301, 3}, Ints{5, 600});
  Random random(3);
  const Tensor x = random_tensor(random, DType::i32, dims, -99, 99);
  const std::vector<Ints> indices = all_indices(dims);
  for (unsigned mask = 1; mask < 1U << dims.size(); ++mask) {
    Ints axes;
    Ints kept;
    for (const int64_t axis : all_axes(x.rank())) (mask >> axis & 1U ? axes : kept).push_back(axis);
    Ints sums(element_count(to_shape(permuted(dims, kept))).constant());
    for (int64_t i = 0; i < x.count(); ++i) {
      int64_t position = 0;
      for (const int64_t axis : kept) position = position * dims[axis] + indices[i][axis];
      sums[position] += x.int_at(i);
    }
    CHECK_SAME(run_reduce(x, Op::add, axes), i32(permuted(dims, kept), sums));
  }
}

TEST_CASE("reduce has every combiner for every type") {
  for (const DType dtype : kArithmeticDTypes) {
    const auto run = [&](Op combine) {
      return run_reduce(Tensor::from_ints(dtype, {3}, {6, 3, 7}), combine, {0}).int_at(0);
    };
    if (dtype == DType::boolean) continue;
    CHECK(Ints{run(Op::add), run(Op::mul), run(Op::min), run(Op::max)} == Ints{16, 126, 3, 7});
    if (is_integer(dtype)) CHECK(Ints{run(Op::bit_and), run(Op::bit_or)} == Ints{2, 7});
  }
  const Tensor flags = bools({3, 2}, {0, 0, 0, 1, 1, 1});
  CHECK_SAME(run_reduce(flags, Op::bit_and, {1}), bools({3}, {0, 0, 1}));
  CHECK_SAME(run_reduce(flags, Op::bit_or, {1}), bools({3}, {0, 1, 1}));
  const Tensor holes = f32({3, 3}, {kNaN, 1, 2, 1, kNaN, 2, 1, 2, kNaN});
  CHECK_SAME(run_reduce(holes, Op::max, {1}), f32({3}, {kNaN}));
  CHECK_SAME(run_reduce(holes, Op::min, {0}), f32({3}, {kNaN}));
}

TEST_CASE("an empty reduction gives the identity") {
  const auto identity = [](DType dtype, Op combine) {
    return run_reduce(Tensor::allocate(dtype, {2, 0}), combine, {1});
  };
  CHECK_SAME(identity(DType::f32, Op::add), f32({2}, {0.0}));
  CHECK_SAME(identity(DType::f32, Op::mul), f32({2}, {1}));
  CHECK(identity(DType::f16, Op::max).double_at(1) == -kInf);
  CHECK(identity(DType::f64, Op::min).double_at(1) == kInf);
  CHECK(identity(DType::i8, Op::max).int_at(1) == -128);
  CHECK(identity(DType::u16, Op::min).int_at(1) == 65535);
  CHECK(identity(DType::i32, Op::bit_and).int_at(1) == -1);
  CHECK(identity(DType::boolean, Op::bit_and).int_at(1) == 1);
  CHECK(identity(DType::boolean, Op::bit_or).int_at(1) == 0);
  CHECK_SAME(run_reduce(f32({0, 2}, {}), Op::max, {1}), f32({0}, {}));
}

TEST_CASE("long sums stay accurate") {
  const Tensor tenth = f32({}, {0.1});
  const auto total = [&](const Shape& shape) {
    return evaluate(tenth, [&](Value v) { return reduce(broadcast_to(v, shape), Op::add, {0}); });
  };
  CHECK_SAME(total({3'000'000}), f32({}, {300'000}), {.relative = 1e-6});
  CHECK_SAME(total({100'000, 20}), f32({20}, {10'000}), {.relative = 1e-6});
}

TEST_CASE("16-bit floats are summed in f32") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const Tensor x = Tensor::from_doubles(dtype, {4}, {4096, 1, -4096, 1});
  const Tensor y = Tensor::from_doubles(dtype, {4}, {4096, 1, 1, -4096});
  CHECK(run_reduce(y, Op::add, {0}).double_at(0) == 2);
  CHECK(evaluate(x, [](Value v) { return scan(v, Op::add, 0); }).double_at(3) == 2);
  CHECK(evaluate(x, [](Value v) { return reduce_window(v, Op::add, {4}, {}); }).double_at(0) == 2);
}

TEST_CASE("arg_reduce breaks ties, and prefers NaN") {
  const auto run = [](const Tensor& x, Op combine, int64_t axis, bool last) {
    return evaluate(x, [&](Value v) { return arg_reduce(v, combine, axis, last); }).to_ints();
  };
  const Tensor x = f32({3, 4}, {1, 5, 5, 1, 9, kNaN, kNaN, -9, -kInf, -kInf, -kInf, -kInf});
  CHECK(run(x, Op::max, 1, false) == Ints{1, 1, 0});
  CHECK(run(x, Op::max, 1, true) == Ints{2, 2, 3});
  CHECK(run(x, Op::min, 1, false) == Ints{0, 1, 0});
  CHECK(run(x, Op::min, 1, true) == Ints{3, 2, 3});
  CHECK(run(x, Op::max, 0, false) == Ints{1, 1, 1, 0});
  CHECK(run(Tensor::from_ints(DType::u64, {3}, {1, -1, 2}), Op::max, 0, false) == Ints{1});
  CHECK(run(f32({2, 0}, {}), Op::max, 1, true) == Ints{0, 0});
}

TEST_CASE("scan is inclusive and runs both ways") {
  const auto run = [](const Tensor& x, Op combine, int64_t axis, bool reverse) {
    return evaluate(x, [&](Value v) { return scan(v, combine, axis, reverse); }).to_ints();
  };
  const Tensor x = i32({2, 3}, {1, 3, 2, 4, 5, 6});
  CHECK(run(x, Op::add, 1, false) == Ints{1, 4, 6, 4, 9, 15});
  CHECK(run(x, Op::max, 1, true) == Ints{3, 3, 2, 6, 6, 6});
  CHECK(run(x, Op::mul, 0, true) == Ints{4, 15, 12, 4, 5, 6});
  CHECK(run(i32({2, 0}, {}), Op::add, 1, false).empty());
}

TEST_CASE("reduce_window matches its definition") {
  Random random(4);
  for (int trial = 0; trial < 80; ++trial) {
    const Ints dims = {random.integer(0, 6), random.pick({2, 9, 20}), random.pick({1, 3, 17})};
    Ints window;
    Sliding sliding;
    for (const int64_t size : dims) {
      window.push_back(random.integer(1, 3));
      sliding.strides.push_back(random.integer(1, 3));
      sliding.dilations.push_back(random.integer(1, 2));
      sliding.low.emplace_back(random.pick({0, 0, 1, 3}));
      sliding.high.emplace_back(size < 5 ? 5 - size : random.integer(0, 1));
    }
    const Op combine = random.pick({Op::add, Op::max});
    const Tensor x = random_tensor(random, DType::f32, dims);
    const Tensor y =
        evaluate(x, [&](Value v) { return reduce_window(v, combine, window, sliding); });
    const std::vector<Ints> taps = all_indices(window);
    const auto expected = [&](const Ints& position) {
      double result = combine == Op::add ? 0 : -kInf;
      for (Ints index : taps) {
        bool inside = true;
        for (size_t i = 0; i < index.size(); ++i) {
          index[i] = position[i] * sliding.strides[i] + index[i] * sliding.dilations[i] -
                     sliding.low[i].constant();
          inside = inside && index[i] >= 0 && index[i] < dims[i];
        }
        if (!inside) continue;
        result = combine == Op::add ? result + at(x, index) : std::max(result, at(x, index));
      }
      return result;
    };
    CAPTURE(trial);
    CHECK_SAME(y, tabulate(DType::f32, y.dims(), expected), {.absolute = 1e-5});
  }
}

}  // namespace
}  // namespace brz::testing
