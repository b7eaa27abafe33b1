#include <cmath>
#include <numbers>
#include <utility>

#include "tests/interpreter/evaluate.h"

namespace brz::testing {
namespace {

Tensor reals(DType dtype, const std::vector<double>& values) {
  return Tensor::from_doubles(dtype, {std::ssize(values)}, values);
}

Tensor ints(DType dtype, const Ints& values) {
  return Tensor::from_ints(dtype, {std::ssize(values)}, values);
}

Tensor run(Op op, const Tensor& x) {
  return evaluate(x, [&](Value v) { return apply(op, v); });
}

Tensor run(Op op, const Tensor& a, const Tensor& b) {
  return evaluate({a, b}, [&](const Values& v) { return apply(op, v[0], v[1]); });
}

Tensor run_cast(const Tensor& x, DType dtype) {
  return evaluate(x, [&](Value v) { return cast(v, dtype); });
}

TEST_CASE("exact float ops keep NaN, infinities and the sign of zero") {
  const DType dtype = GENERATE(DType::f16, DType::bf16, DType::f32, DType::f64);
  const auto of = [&](const std::vector<double>& values) { return reals(dtype, values); };
  const Tensor x = of({-2.5, -0.25, -0.0, 0, 0.5, 1.5, kInf, kNaN});
  CHECK_SAME(run(Op::neg, x), of({2.5, 0.25, 0, -0.0, -0.5, -1.5, -kInf, kNaN}));
  CHECK_SAME(run(Op::abs, x), of({2.5, 0.25, 0, 0, 0.5, 1.5, kInf, kNaN}));
  CHECK_SAME(run(Op::sign, x), of({-1, -1, -0.0, 0, 1, 1, 1, kNaN}));
  CHECK_SAME(run(Op::floor, x), of({-3, -1, -0.0, 0, 0, 1, kInf, kNaN}));
  CHECK_SAME(run(Op::ceil, x), of({-2, -0.0, -0.0, 0, 1, 2, kInf, kNaN}));
  CHECK_SAME(run(Op::round, x), of({-2, -0.0, -0.0, 0, 0, 2, kInf, kNaN}));
  CHECK_SAME(run(Op::sqrt, of({9, -0.0, -1, kInf})), of({3, -0.0, kNaN, kInf}));

  const Tensor a = of({7, -7, -0.0, 0, 1, kNaN, kInf});
  const Tensor b = of({2, 2, 0, -0.0, kNaN, 1, kInf});
  CHECK_SAME(run(Op::add, a, b), of({9, -5, 0, 0, kNaN, kNaN, kInf}));
  CHECK_SAME(run(Op::sub, a, b), of({5, -9, -0.0, 0, kNaN, kNaN, kNaN}));
  CHECK_SAME(run(Op::mul, a, b), of({14, -14, -0.0, -0.0, kNaN, kNaN, kInf}));
  CHECK_SAME(run(Op::div, a, b), of({3.5, -3.5, kNaN, kNaN, kNaN, kNaN, kNaN}));
  CHECK_SAME(run(Op::rem, a, b), of({1, -1, kNaN, kNaN, kNaN, kNaN, kNaN}));
  CHECK_SAME(run(Op::min, a, b), of({2, -7, -0.0, 0, kNaN, kNaN, kInf}));
  CHECK_SAME(run(Op::max, a, b), of({7, 2, -0.0, 0, kNaN, kNaN, kInf}));
  CHECK_SAME(run(Op::eq, a, b), bools({7}, {0, 0, 1, 1, 0, 0, 1}));
  CHECK_SAME(run(Op::ne, a, b), bools({7}, {1, 1, 0, 0, 1, 1, 0}));
  CHECK_SAME(run(Op::lt, a, b), bools({7}, {0, 1, 0, 0, 0, 0, 0}));
  CHECK_SAME(run(Op::le, a, b), bools({7}, {0, 1, 1, 1, 0, 0, 1}));
  CHECK_SAME(run(Op::gt, a, b), bools({7}, {1, 0, 0, 0, 0, 0, 0}));
  CHECK_SAME(run(Op::ge, a, b), bools({7}, {1, 0, 1, 1, 0, 0, 1}));
}

TEST_CASE("math functions match known values") {
  using namespace std::numbers;
  const auto [dtype, relative] =
      GENERATE(std::pair(DType::f16, 3e-3), std::pair(DType::bf16, 2e-2),
               std::pair(DType::f32, 1e-6), std::pair(DType::f64, 1e-14));
  const Tolerance close{.relative = relative};
  const auto of = [type = dtype](const std::vector<double>& values) { return reals(type, values); };
  CHECK_SAME(run(Op::exp, of({1, 0, -kInf, kNaN})), of({e, 1, 0, kNaN}), close);
  CHECK_SAME(run(Op::expm1, of({ln2, 1e-20, -kInf})), of({1, 1e-20, -1}), close);
  CHECK_SAME(run(Op::log, of({2, 0, -1})), of({ln2, -kInf, kNaN}), close);
  CHECK_SAME(run(Op::log1p, of({1, 1e-20, -1})), of({ln2, 1e-20, -kInf}), close);
  CHECK_SAME(run(Op::sin, of({pi / 6, kInf})), of({0.5, kNaN}), close);
  CHECK_SAME(run(Op::cos, of({pi / 3, 0})), of({0.5, 1}), close);
  CHECK_SAME(run(Op::tanh, of({ln2, -kInf})), of({0.6, -1}), close);
  CHECK_SAME(run(Op::erf, of({1, -kInf})), of({0.8427007929497149, -1}), close);
  CHECK_SAME(run(Op::logistic, of({-ln2, ln2, -80, 1e4, -kInf, kNaN})),
             of({1.0 / 3, 2.0 / 3, 1.8048513878454153e-35, 1, 0, kNaN}), close);
  CHECK_SAME(run(Op::pow, of({2, -2, -2, kNaN}), of({0.5, 3, 0.5, 0})), of({sqrt2, -8, kNaN, 1}),
             close);
  CHECK_SAME(run(Op::atan2, of({1, -0.0}), of({-1, -1})), of({0.75 * pi, -pi}), close);
}

TEST_CASE("signed integers wrap and never trap") {
  const DType dtype = GENERATE(DType::i8, DType::i16, DType::i32, DType::i64);
  const int64_t bits = 8 * byte_width(dtype);
  const int64_t top = INT64_MAX >> (64 - bits);
  const int64_t bottom = -top - 1;
  const auto of = [&](const Ints& values) { return ints(dtype, values); };
  const Tensor x = of({-3, 0, 4, bottom});
  CHECK_SAME(run(Op::neg, x), of({3, 0, -4, bottom}));
  CHECK_SAME(run(Op::abs, x), of({3, 0, 4, bottom}));
  CHECK_SAME(run(Op::sign, x), of({-1, 0, 1, -1}));
  CHECK_SAME(run(Op::bit_not, x), of({2, -1, -5, top}));

  const Tensor a = of({-7, 7, 5, bottom, top});
  const Tensor b = of({2, -2, 0, -1, top});
  CHECK_SAME(run(Op::add, a, b), of({-5, 5, 5, top, -2}));
  CHECK_SAME(run(Op::sub, a, b), of({-9, 9, 5, bottom + 1, 0}));
  CHECK_SAME(run(Op::mul, a, b), of({-14, -14, 0, bottom, 1}));
  CHECK_SAME(run(Op::div, a, b), of({-3, -3, 0, bottom, 1}));
  CHECK_SAME(run(Op::rem, a, b), of({-1, 1, 0, 0, 0}));
  CHECK_SAME(run(Op::min, a, b), of({-7, -2, 0, bottom, top}));
  CHECK_SAME(run(Op::max, a, b), of({2, 7, 5, -1, top}));
  CHECK_SAME(run(Op::lt, a, b), bools({5}, {1, 0, 0, 1, 0}));
  CHECK_SAME(
      run(Op::pow, of({-3, 0, 2, 2, 1, -1, -1, 0}), of({3, 0, bits, -1, -5, -5, bottom, -1})),
      of({-27, 1, 0, 0, 1, -1, 1, 0}));
  CHECK_SAME(run(Op::shl, of({-3, 1, 1, 1}), of({2, bits - 1, bits, -1})), of({-12, bottom, 0, 0}));
  CHECK_SAME(run(Op::shr, of({-7, -7, 7, -7}), of({1, bits, bits, -1})), of({-4, -1, 0, -1}));
}

TEST_CASE("unsigned integers wrap and never trap") {
  const DType dtype = GENERATE(DType::u8, DType::u16, DType::u32, DType::u64);
  const int64_t bits = 8 * byte_width(dtype);
  const auto half = static_cast<int64_t>(UINT64_MAX >> (65 - bits));
  const auto of = [&](const Ints& values) { return ints(dtype, values); };
  const Tensor a = of({7, 5, 6, -1});  // -1 is the largest
  const Tensor b = of({2, 0, -1, -1});
  CHECK_SAME(run(Op::neg, b), of({-2, 0, 1, 1}));
  CHECK_SAME(run(Op::abs, b), b);
  CHECK_SAME(run(Op::sign, b), of({1, 0, 1, 1}));
  CHECK_SAME(run(Op::mul, a, b), of({14, 0, -6, 1}));
  CHECK_SAME(run(Op::div, a, b), of({3, 0, 0, 1}));
  CHECK_SAME(run(Op::rem, a, b), of({1, 0, 6, 0}));
  CHECK_SAME(run(Op::pow, a, b), of({49, 1, 0, -1}));
  CHECK_SAME(run(Op::max, a, b), of({7, 5, -1, -1}));
  CHECK_SAME(run(Op::gt, a, b), bools({4}, {1, 1, 0, 0}));
  CHECK_SAME(run(Op::bit_and, a, b), of({2, 0, 6, -1}));
  CHECK_SAME(run(Op::bit_or, a, b), of({7, 5, -1, -1}));
  CHECK_SAME(run(Op::bit_xor, a, b), of({5, 5, -7, 0}));
  CHECK_SAME(run(Op::shr, of({-1, -1}), of({1, bits})), of({half, 0}));
}

TEST_CASE("ops on bools give 0 or 1") {
  const Tensor a = bools({4}, {0, 0, 1, 1});
  const Tensor b = bools({4}, {0, 1, 0, 1});
  CHECK(run(Op::bit_not, a).to_ints() == Ints{1, 1, 0, 0});
  CHECK(run(Op::bit_and, a, b).to_ints() == Ints{0, 0, 0, 1});
  CHECK(run(Op::bit_or, a, b).to_ints() == Ints{0, 1, 1, 1});
  CHECK(run(Op::bit_xor, a, b).to_ints() == Ints{0, 1, 1, 0});
  CHECK(run(Op::lt, a, b).to_ints() == Ints{0, 1, 0, 0});
}

TEST_CASE("every scalar op takes its types at rank 0, when empty and when long") {
  Random random(1);
  for (int code = 0; code <= static_cast<int>(Op::ge); ++code) {
    const auto op = static_cast<Op>(code);
    for (const DType dtype : kArithmeticDTypes) {
      if (!accepts_dtype(op, dtype)) continue;
      CAPTURE(to_string(op), to_string(dtype));
      const auto apply_to = [&](const Tensor& x) {
        return info(op).max_operands == 1 ? run(op, x) : run(op, x, x);
      };
      const double element = random_tensor(random, dtype, {}, 1, 3).double_at(0);
      const Tensor one = apply_to(Tensor::from_doubles(dtype, {}, {element}));
      for (const Ints& dims : {Ints{2, 0}, Ints{1100}}) {
        CHECK_SAME(apply_to(Tensor::from_doubles(dtype, dims, {element})),
                   evaluate(one, [&](Value v) { return broadcast_to(v, to_shape(dims)); }));
      }
    }
  }
}

TEST_CASE("a 16-bit float is rounded after every op") {
  const auto add_twice = [](Value x) { return x + 1 + 1; };
  CHECK_SAME(evaluate(reals(DType::f16, {2048}), add_twice), reals(DType::f16, {2048}));
  CHECK_SAME(evaluate(reals(DType::bf16, {256}), add_twice), reals(DType::bf16, {256}));
}

TEST_CASE("select takes every type") {
  for (const DType dtype : kArithmeticDTypes) {
    const Tensor chosen =
        evaluate({bools({4}, {1, 0, 1, 0}), ints(dtype, {1, 1, 0, 5}), ints(dtype, {0, 0, 7, 9})},
                 [](const Values& v) { return select(v[0], v[1], v[2]); });
    CHECK_SAME(chosen, ints(dtype, {1, 0, 0, 9}));
  }
}

TEST_CASE("casts between all types keep small numbers") {
  for (const DType from : kArithmeticDTypes) {
    for (const DType to : kArithmeticDTypes) {
      const int64_t large = from == DType::boolean ? 1 : 100;
      CHECK_SAME(run_cast(ints(from, {0, 1, large}), to), ints(to, {0, 1, large}));
    }
  }
}

TEST_CASE("casts to integers truncate, saturate or wrap") {
  const DType dtype = GENERATE(DType::bf16, DType::f32, DType::f64);
  const Tensor x = reals(dtype, {-1.75, 1.75, kNaN, kInf, -kInf, 0x1p31, 0x1p63, -0.0});
  CHECK(run_cast(x, DType::i8).to_ints() == Ints{-1, 1, 0, 127, -128, 127, 127, 0});
  CHECK(run_cast(x, DType::u8).to_ints() == Ints{0, 1, 0, 255, 0, 255, 255, 0});
  CHECK(run_cast(x, DType::i32).to_ints() ==
        Ints{-1, 1, 0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MAX, 0});
  CHECK(run_cast(x, DType::i64).to_ints() ==
        Ints{-1, 1, 0, INT64_MAX, INT64_MIN, 0x8000'0000, INT64_MAX, 0});
  CHECK(run_cast(x, DType::u64).to_ints() == Ints{0, 1, 0, -1, 0, 0x8000'0000, INT64_MIN, 0});
  CHECK(run_cast(x, DType::boolean).to_ints() == Ints{1, 1, 1, 1, 1, 1, 1, 0});
  CHECK(run_cast(i32({3}, {256, -1, 200}), DType::i8).to_ints() == Ints{0, -1, -56});
  CHECK(run_cast(i32({2}, {256, 0}), DType::boolean).to_ints() == Ints{1, 0});
}

TEST_CASE("casts to floats round once") {
  // Each is just above a tie, by less than the next wider type can hold.
  CHECK(run_cast(reals(DType::f64, {1 + 0x1p-11 + 0x1p-40}), DType::f16).double_at(0) ==
        1 + 0x1p-10);
  const int64_t power = int64_t{1} << 60;
  CHECK(run_cast(i64({1}, {power + (power >> 24) + 1}), DType::f32).double_at(0) ==
        0x1p60 + 0x1p37);
  CHECK(run_cast(i64({1}, {-power - (power >> 8) - 1}), DType::bf16).double_at(0) ==
        -0x1p60 - 0x1p53);
  CHECK(run_cast(ints(DType::u64, {-1}), DType::bf16).double_at(0) == 0x1p64);
  CHECK(run_cast(i32({1}, {65520}), DType::f16).double_at(0) == kInf);
}

TEST_CASE("every 16-bit float converts to f32 and back, and so do the ties between them") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const Tensor patterns = Tensor::from_ints(DType::u16, {65536}, all_axes(65536));
  const Tensor all = evaluate(patterns, [&](Value v) { return bitcast(v, dtype); });
  const std::vector<double> values = to_doubles(all);
  CHECK_SAME(run_cast(all, DType::f32), reals(DType::f32, values));

  std::vector<double> probes = {65519.99, 65520, 1e9, 1e-30};
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const auto tie = static_cast<float>((values[i] + values[i + 1]) / 2);
    probes.insert(probes.end(),
                  {values[i], tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 4 * tie)});
  }
  CHECK_SAME(run_cast(reals(DType::f32, probes), dtype), reals(dtype, probes));
}

TEST_CASE("bitcast keeps the bits") {
  CHECK_SAME(evaluate(f32({2}, {1, -0.0}), [](Value v) { return bitcast(v, DType::i32); }),
             i32({2}, {0x3f80'0000, INT32_MIN}));
}

TEST_CASE("bitcast to less than a byte clears the other bits") {
  CHECK_SAME(evaluate(Tensor::from_ints(DType::u8, {3}, {3, 22, 255}),
                      [](Value v) { return bitcast(bitcast(v, DType::u2), DType::u8); }),
             Tensor::from_ints(DType::u8, {3}, {3, 2, 3}));
}

}  // namespace
}  // namespace brz::testing
