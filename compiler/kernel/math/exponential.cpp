// exp, expm1, tanh and logistic.
#include "compiler/kernel/math/exponential.h"

#include <numbers>

#include "compiler/kernel/math.h"
#include "compiler/kernel/math/coefficients.h"

namespace brz::kir {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// Here `exp_by_fours` multiplies by a plain zero. So the huge negative arguments of a masked
/// softmax never underflow, which some processors do slowly.
double lowest_argument(Value x) { return is_f32(x) ? -176 : -1418; }
/// Just beyond where exp overflows.
double highest_argument(Value x) { return is_f32(x) ? 89 : 710; }
/// Beyond this, exp(x) + 1 rounds to exp(x).
double saturating_argument(Value x) { return is_f32(x) ? 20 : 40; }

/// exp(x) = exp(r) 2^n 2^n. The factor 2^n is normal even where the result overflows or is
/// subnormal, which spares more instructions than the longer polynomial costs. `x` must be clamped.
Value exp_by_fours(Value x, Constants coefficients) {
  const Constants log2 = for_type(x, kLn2F32, kLn2F64);
  const Rounded n = round_product(x, log2e / 2, exponent_bias(x));
  const Value r = mul_add(n.whole, -2 * log2[1], mul_add(n.whole, -2 * log2[0], x));
  const Value scale = power_of_two(n.bits);
  return mul_add(polynomial(r, coefficients), r, 1) * scale * scale;
}

/// u / (u + 1). In f64, where accuracy counts for more than speed, the rounding of the sum is
/// undone.
Value share(Value u) {
  const Value q = u / (u + 1);
  if (is_f32(u)) return q;
  return select(u < 1, mul_add(mul_add(-q, u, u - q), 1 - q, q), q);
}

}  // namespace

Value exp(Value x) {
  return exp_by_fours(clamp(x, lowest_argument(x), highest_argument(x)),
                      for_type(x, kExpF32, kExpF64));
}

Value short_exp(Value x) { return exp_by_fours(clamp(x, -200, 200), kShortExpF64); }

Value wide_exp(Wide x) {
  constexpr double kLimit = 800;
  const Value high = clamp(x.high, -kLimit, kLimit);
  const Value low = select(abs(high) < kLimit, x.low, 0);
  const Rounded n = round_product(high, log2e, 2 * exponent_bias(high));
  const Wide r = exact_sum(mul_add(n.whole, -kLn2F64[0], high), mul_add(n.whole, -kLn2F64[1], low));
  const Wide linear = exact_sum(like(high, 1), r.high);
  const Value rest = mul_add(r.high * r.high, polynomial(r.high, kExpm1F64),
                             mul_add(r.low, linear.high, linear.low));
  const Value half = n.bits >> 1;
  return (linear.high + rest) * power_of_two(half) * power_of_two(n.bits - half);
}

Value expm1(Value x) {
  const Constants log2 = for_type(x, kLn2F32, kLn2F64);
  const Value bounded = clamp(x, -saturating_argument(x), highest_argument(x));
  // Half of the result is computed, because 2^n may overflow where the result does not.
  const Rounded n = round_product(bounded, log2e, exponent_bias(x) - 1);
  const Value scale = power_of_two(n.bits);
  const Value high = mul_add(n.whole, -log2[0], bounded);
  const Value low = n.whole * -log2[1];
  const Value r = high + low;
  const Value rest = mul_add(r * polynomial(r, for_type(x, kExpm1F32, kExpm1F64)), r, low);
  const Value half = mul_add(scale, rest, mul_add(scale, high, scale - 0.5));
  return select(abs(x) < 0x1p-60, x, half + half);
}

Value tanh(Value x) {
  // tanh(a) = u / (u + 1), where u = expm1(2 a) / 2. It flattens as n grows, so one part of
  // log(2) is enough.
  const Value a = min(abs(x), saturating_argument(x) / 2);
  const Rounded n = round_product(a, 2 * log2e, exponent_bias(x));
  const Value r = mul_add(n.whole, -ln2 / 2, a);
  const Value reduced = mul_add(r * polynomial(r, for_type(x, kHalfExpm1F32, kHalfExpm1F64)), r, r);
  const Value scale = power_of_two(n.bits);
  const Value u = mul_add(scale, reduced, mul_add(scale, 0.5, -0.5));
  return times_sign(share(u), x);
}

Value logistic(Value x) {
  const Value bounded = clamp(x, lowest_argument(x), saturating_argument(x));
  return share(is_f32(x) ? exp_by_fours(bounded, kExpF32) : wide_exp({bounded, like(x, 0)}));
}

}  // namespace brz::kir
