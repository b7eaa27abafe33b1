#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

Tensor run_dot(const Tensor& a, const Tensor& b) {
  return evaluate({a, b}, [](const Values& v) { return dot(v[0], v[1]); });
}

TEST_CASE("dot matches a plain loop on both sides of every tile size") {
  const DType dtype = GENERATE(DType::f32, DType::f64, DType::i32, DType::i64);
  const Ints sizes =
      GENERATE(Ints{1, 1, 1, 1}, Ints{1, 1, 300, 130}, Ints{2, 7, 129, 17}, Ints{1, 200, 3, 65},
               Ints{3, 11, 9, 8}, Ints{1, 6, 128, 32}, Ints{2, 3, 0, 4}, Ints{0, 3, 2, 4},
               Ints{1, 0, 2, 4}, Ints{1, 2, 2, 0});
  const int64_t depth = sizes[2];
  Random random(5);
  const Tensor a = random_tensor(random, dtype, {sizes[0], sizes[1], depth}, -3, 3);
  const Tensor b = random_tensor(random, dtype, {sizes[0], depth, sizes[3]}, -3, 3);
  const auto expected = [&](const Ints& index) {
    double sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += a.double_at((index[0] * sizes[1] + index[1]) * depth + k) *
             b.double_at((index[0] * depth + k) * sizes[3] + index[2]);
    }
    return sum;
  };
  CHECK_SAME(run_dot(a, b), tabulate(dtype, {sizes[0], sizes[1], sizes[3]}, expected),
             {.absolute = dtype == DType::f32 ? 2e-4 : 1e-12});
}

TEST_CASE("dot takes vectors, several row axes and every type of number") {
  for (const DType dtype : kArithmeticDTypes) {
    if (dtype == DType::boolean) continue;
    const auto of = [&](const Ints& dims, const Ints& values) {
      return Tensor::from_ints(dtype, dims, values);
    };
    const Tensor b = of({2, 2}, {1, 2, 3, 4});
    CHECK_SAME(run_dot(of({2}, {5, 6}), b), of({2}, {23, 34}));
    CHECK_SAME(run_dot(of({2, 1, 2}, {5, 6, 1, 0}), b), of({2, 1, 2}, {23, 34, 1, 2}));
  }
}

TEST_CASE("dot wraps integers and sums 16-bit floats in f32") {
  const auto inner = [](DType dtype, const Ints& a, const Ints& b) {
    return run_dot(Tensor::from_ints(dtype, {3}, a), Tensor::from_ints(dtype, {3, 1}, b)).int_at(0);
  };
  CHECK(inner(DType::i8, {100, -100, 1}, {3, -1, 1}) == 401 - 512);
  CHECK(inner(DType::i64, {INT64_MAX, 1, 0}, {2, 1, 0}) == -1);
  CHECK(inner(DType::f16, {512, 1, -512}, {512, 1, 512}) == 1);
  CHECK(inner(DType::bf16, {512, 1, -512}, {512, 1, 512}) == 1);
}

Tensor plain_conv(const Tensor& x, const Tensor& w, const Sliding& sliding, const Ints& dims,
                  int64_t groups) {
  const std::vector<Ints> taps = all_indices({w.dims().begin(), w.dims().end() - 1});
  const int64_t group_inputs = x.dims().back() / groups;
  return tabulate(x.dtype(), dims, [&](const Ints& position) {
    const int64_t group = position.back() / (dims.back() / groups);
    double sum = 0;
    Ints index = position;
    for (int64_t t = 0; t < std::ssize(taps); ++t) {
      bool inside = true;
      for (size_t i = 0; i < sliding.strides.size(); ++i) {
        index[i + 1] = position[i + 1] * sliding.strides[i] + taps[t][i] * sliding.dilations[i] -
                       sliding.low[i].constant();
        inside = inside && index[i + 1] >= 0 && index[i + 1] < x.dims()[i + 1];
      }
      index.back() = group * group_inputs + taps[t].back();
      if (inside) sum += at(x, index) * w.double_at(t * dims.back() + position.back());
    }
    return sum;
  });
}

TEST_CASE("conv matches its definition in one to three dimensions") {
  Random random(6);
  for (int trial = 0; trial < 120; ++trial) {
    const int64_t axes = 1 + trial % 3;
    const int64_t groups = random.pick({1, 1, 2, 5});
    const int64_t inputs = random.pick({1, 1, 3, axes == 2 ? 16 : 0});
    const int64_t outputs = random.pick({1, 2, groups == 1 ? 19 : 3});
    Ints dims = {random.pick({0, 1, 1, 1, 2})};
    Ints window;
    Sliding sliding;
    for (int64_t i = 0; i < axes; ++i) {
      dims.push_back(random.integer(0, 9 / axes + 2));
      window.push_back(random.integer(1, 3));
      sliding.strides.push_back(random.integer(1, 3));
      sliding.dilations.push_back(random.integer(1, 2));
      sliding.low.emplace_back(random.integer(0, 2));
      sliding.high.emplace_back(dims.back() < 5 ? 5 - dims.back() : 0);
    }
    dims.push_back(groups * inputs);
    window.insert(window.end(), {inputs, groups * outputs});
    const DType dtype = random.pick({DType::f32, DType::f32, DType::f64, DType::i16, DType::f16});
    const Tensor x = random_tensor(random, dtype, dims);
    const Tensor w = random_tensor(random, dtype, window);
    const Tensor y =
        evaluate({x, w}, [&](const Values& v) { return conv(v[0], v[1], sliding, groups); });
    CAPTURE(trial);
    CHECK_SAME(y, plain_conv(x, w, sliding, y.dims(), groups),
               {.absolute = 1e-5, .relative = dtype == DType::f16 ? 1e-3 : 0});
  }
}

TEST_CASE("conv pads with zeros that take part in the sum") {
  const int64_t groups = GENERATE(1, 2);
  const Tensor y =
      evaluate({f32({1, 1, 2}, {1}), f32({2, 2 / groups, 2}, {kInf})},
               [&](const Values& v) { return conv(v[0], v[1], {.low = {1}}, groups); });
  CHECK_SAME(y, f32({1, 1, 2}, {kNaN}));
}

}  // namespace
}  // namespace brz::testing
