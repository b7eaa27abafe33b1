// fmod, by long division. A step takes so few bits of the quotient that its arithmetic is exact.
#include <cmath>

#include "compiler/kernel/math.h"
#include "compiler/kernel/math/floats.h"

namespace brz::kir {
namespace {

/// The largest power of two that is at most `x`.
Value leading_power(Value x) {
  const auto without_fraction = [](Value v) { return from_bits(to_bits(v) & ~fraction_mask(v)); };
  return select(x < smallest_normal(x), without_fraction(min(x, 1) * 0x1p64) * 0x1p-64,
                without_fraction(x));
}

/// The remainder of `x` by a multiple of `y` that is within half the precision of `x`.
Value reduce_once(Value x, Value y) {
  const int half = (fraction_bits(x) + 1) / 2;
  const Value significand = y / leading_power(y);
  const Value divisor = max(y, significand * std::ldexp(1.0, 2 - half) * leading_power(x));
  const Value high = from_bits(to_bits(divisor) & -(int64_t{1} << half));
  const Value quotient = floor(x / divisor);
  const Value rest = mul_add(-quotient, divisor - high, mul_add(-quotient, high, x));
  // The division may have rounded up to a whole number.
  return select(rest < 0, rest + divisor, rest);
}

}  // namespace

Value fmod(Value x, Value y) {
  const Value divisor = abs(y);
  // NaN is never at least the divisor, so those lanes do not keep the loop going.
  const Value dividend = select((abs(x) < kInfinity) & (divisor > 0), abs(x), kNan);
  const Values remainder =
      x.builder->while_loop(any(dividend >= divisor), {dividend}, [&](const Values& carried) {
        const Value rest = carried[0];
        const Value next = select(rest >= divisor, reduce_once(rest, divisor), rest);
        return Values{any(next >= divisor), next};
      });
  return times_sign(remainder[0], x);
}

}  // namespace brz::kir
