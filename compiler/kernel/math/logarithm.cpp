// log and log1p.
#include "compiler/kernel/math/logarithm.h"

#include <bit>
#include <numbers>

#include "compiler/kernel/math.h"
#include "compiler/kernel/math/coefficients.h"

namespace brz::kir {
namespace {

using std::numbers::ln2;

/// (1 + f) 2^exponent, with 1 + f between sqrt(1/2) and sqrt(2).
struct Factored {
  Value f;
  Value exponent;
};

/// `bias` is what the exponent field of `x` exceeds the wanted exponent by.
Factored factor_normal(Value x, Operand bias) {
  constexpr double kLowest = std::numbers::sqrt2 / 2;
  const int64_t lowest = is_f32(x) ? std::bit_cast<int32_t>(static_cast<float>(kLowest))
                                   : std::bit_cast<int64_t>(kLowest);
  // The sum carries into the exponent field from sqrt(2) upwards.
  const Value bits = to_bits(x) + (-lowest & fraction_mask(x));
  const Value field = convert(bits >> fraction_bits(x), Scalar::i32);
  return {from_bits((bits & fraction_mask(x)) + lowest) - 1, convert(field, x.scalar()) - bias};
}

Factored factor(Value x) {
  const Value subnormal = x < smallest_normal(x);
  return factor_normal(select(subnormal, x * 0x1p64, x),
                       select(subnormal, like(x, exponent_bias(x) + 64), exponent_bias(x)));
}

/// log(1 + f) is f plus the product of these two.
std::pair<Value, Value> log1p_excess(Value f) {
  if (is_f32(f)) return {f * polynomial(f, kLog1pF32), f};
  // 1 + f = (1 + s) / (1 - s), and 2 s = f - s f.
  const Value s = f / (f + 2);
  const Value z = s * s;
  return {mul_add(z, polynomial(z, kLogRatioF64), -f), s};
}

/// log(x), given its value for a positive, finite `x`.
Value with_special_values(Value x, Value ordinary) {
  return select(x < 0, kNan, select(equal(x, 0), -kInfinity, select(x < kInfinity, ordinary, x)));
}

}  // namespace

Value log(Value x) {
  const Factored parts = factor(x);
  const auto [left, right] = log1p_excess(parts.f);
  return with_special_values(x, mul_add(parts.exponent, ln2, mul_add(left, right, parts.f)));
}

Value log1p(Value x) {
  const Value sum = x + 1;
  const Value correction = (x - (sum - 1)) / sum;
  const Factored parts = factor_normal(sum, exponent_bias(x));
  const auto [left, right] = log1p_excess(parts.f);
  const Value result = mul_add(parts.exponent, ln2, parts.f + mul_add(left, right, correction));
  return select(equal(x, 0), x, with_special_values(sum, result));
}

Value short_log(Value x) {
  const Factored parts = factor_normal(x, exponent_bias(x));
  const Value s = parts.f / (parts.f + 2);
  return mul_add(parts.exponent, ln2, s * polynomial(s * s, kShortLogRatioF64));
}

Wide wide_log(Value x) {
  const auto [f, exponent] = factor(x);
  const Wide divisor = exact_sum(like(x, 2), f);
  const Value s = f / divisor.high;
  const Wide square = exact_product(s, s);
  const Value z = square.high;

  // What the division lost, times the derivative of log((1 + s) / (1 - s)).
  const Wide undone = exact_product(s, divisor.high);
  const Value remainder = mul_add(-s, divisor.low, (f - undone.high) - undone.low);
  const Value correction = remainder / (divisor.high * mul_add(z, -0.5, 0.5));

  const Wide cube = exact_product(z, s);
  const Wide series =
      exact_sum(like(x, kTwoThirds[0]), mul_add(z, polynomial(z, kLongLogRatioF64), kTwoThirds[1]));
  const Wide rest = wide_product({cube.high, mul_add(square.low, s, cube.low)}, series);

  const Wide leading = exact_sum(exponent * kLn2F64[0], s + s);
  const Wide sum = exact_sum(leading.high, rest.high);
  return exact_sum(
      sum.high, mul_add(exponent, kLn2F64[1], (leading.low + sum.low) + (rest.low + correction)));
}

}  // namespace brz::kir
