#include "compiler/kernel/math.h"
#include "compiler/kernel/math/coefficients.h"
#include "compiler/kernel/math/floats.h"

namespace brz::kir {

Value atan2(Value y, Value x) {
  const Value is_steep = abs(y) > abs(x);
  const Value shorter = select(is_steep, abs(x), abs(y));
  const Value longer = select(is_steep, abs(y), abs(x));

  // Near the diagonal, the angle is measured from there. Halving keeps the sum finite.
  const Value both_infinite = equal(shorter, kInfinity) & equal(longer, kInfinity);
  const Value is_diagonal = (shorter + shorter > longer) | both_infinite;
  const Value scale = select(longer > 1, like(x, 0.5), 1);
  const Value rise = select(is_diagonal, (shorter - longer) * scale, shorter);
  const Value run = select(is_diagonal, mul_add(shorter, scale, longer * scale), longer);
  const Value slope = select(both_infinite, 0, rise / select(equal(run, 0), 1, run));

  // The angle is quarters * pi / 2 + atan(t), after mirroring in the diagonal and the y axis.
  const Value is_left = has_sign_bit(x);
  Value quarters = select(is_diagonal, 0.5, select(is_steep, like(x, 1), 0));
  quarters = select(is_left, 2 - quarters, quarters);
  const Value t = select(is_steep ^ is_left, -slope, slope);

  const Constants half_pi = for_type(x, kHalfPiF32, kHalfPiF64);
  const Value z = t * t;
  const Value rest =
      mul_add(t * z, polynomial(z, for_type(x, kAtanF32, kAtanF64)), quarters * half_pi[1]);
  return times_sign(mul_add(quarters, half_pi[0], t + rest), y);
}

}  // namespace brz::kir
