#include "compiler/kernel/math.h"
#include "compiler/kernel/math/exponential.h"
#include "compiler/kernel/math/logarithm.h"

namespace brz::kir {
namespace {

/// For a positive, finite base. exp magnifies the error of the logarithm, so that is taken in
/// more than the precision of the result.
Value ordinary_power(Value base, Value y) {
  // This is enough to overflow for any base but 1, and unlike infinity it can multiply log(1).
  y = clamp(y, -0x1p70, 0x1p70);
  if (is_f32(base)) {
    const Value product = short_log(convert(base, Scalar::f64)) * convert(y, Scalar::f64);
    return convert(short_exp(product), Scalar::f32);
  }
  const Wide logarithm = wide_log(base);
  const Wide product = exact_product(logarithm.high, y);
  return wide_exp({product.high, mul_add(logarithm.low, y, product.low)});
}

Value is_fractional(Value x) { return not_equal(floor(x), x); }

}  // namespace

Value pow(Value x, Value y) {
  const Value base = abs(x);
  const Value is_zero = equal(base, 0);
  const Value is_ordinary = (base > 0) & (base < kInfinity);
  const Value limit = select(is_zero ^ (y > 0), like(x, kInfinity), 0);
  const Value magnitude = select(is_ordinary, ordinary_power(base, y), limit);

  const Value is_odd = is_fractional(y * 0.5) & ~is_fractional(y);
  const Value result = select(is_odd & has_sign_bit(x), -magnitude, magnitude);
  const Value is_undefined = is_nan(x) | is_nan(y) | ((x < 0) & is_ordinary & is_fractional(y));
  return select(equal(x, 1) | equal(y, 0), 1, select(is_undefined, kNan, result));
}

}  // namespace brz::kir
