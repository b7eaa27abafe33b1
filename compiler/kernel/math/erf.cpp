#include "compiler/kernel/math.h"
#include "compiler/kernel/math/coefficients.h"
#include "compiler/kernel/math/floats.h"

namespace brz::kir {
namespace {

/// The cubic is flat at u = 1, so it hides the errors of the polynomial where those are large, and
/// never passes 1. That takes no division, and no second piece for the tail.
Value erf_f32(Value x) {
  // Here u is just above 1, where the cubic rounds to exactly 1, fused or not.
  constexpr double kSaturated = 3.9375;
  const Value bounded = clamp(x, -kSaturated, kSaturated);
  const Value u = bounded * polynomial(bounded * bounded, kErfRootF32);
  return u * mul_add(u * -0.5, u, 1.5);
}

Value erf_f64(Value x) {
  const Value a = min(abs(x), 6);
  const Value small = mul_add(a, polynomial(a * a, kErfF64), a);
  const Value large = 1 - exp(polynomial(a - 1, kLogErfcF64));
  return times_sign(select(a < 1, small, large), x);
}

}  // namespace

Value erf(Value x) { return is_f32(x) ? erf_f32(x) : erf_f64(x); }

}  // namespace brz::kir
