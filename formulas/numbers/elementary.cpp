#include "formulas/numbers/elementary.h"

#include <numbers>

#include "formulas/formulas.h"

namespace brz {
namespace {

/// From here on, x * x + 1 is x * x even in f64.
constexpr double kLarge = 1 << 28;

Value other_leg(Value x) { return sqrt((1 - x) * (1 + x)); }

Value half_exp(Value x) {
  const Value root = exp(x * 0.5);
  return root * 0.5 * root;
}

}  // namespace

Value with_sign_of(Value x, Value magnitude) { return apply(Op::sign, x) * magnitude; }

Value tangent(Value x) { return apply(Op::sin, x) / apply(Op::cos, x); }
Value arc_sine(Value x) { return apply(Op::atan2, x, other_leg(x)); }
Value arc_cosine(Value x) { return apply(Op::atan2, other_leg(x), x); }
Value arc_tangent(Value x) { return apply(Op::atan2, x, 1); }

Value hyperbolic_sine(Value x) {
  const Value a = abs(x);
  const Value grown = expm1(a);
  return with_sign_of(x, select(a < 40, (grown + grown / (grown + 1)) * 0.5, half_exp(a)));
}

Value hyperbolic_cosine(Value x) {
  const Value half = half_exp(abs(x));
  return half + 0.25 / half;
}

Value area_sine(Value x) {
  const Value a = abs(x);
  const Value moderate = log1p(a + square(a) / (1 + sqrt(1 + square(a))));
  return with_sign_of(x, select(a < kLarge, moderate, log(a) + std::numbers::ln2));
}

Value area_cosine(Value x) {
  const Value moderate = log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1));
  return select(x < kLarge, moderate, log(x) + std::numbers::ln2);
}

Value area_tangent(Value x) { return (log1p(x) - log1p(-x)) * 0.5; }

Value softplus(Value x) { return maximum(x, 0) + log1p(exp(-abs(x))); }
Value softsign(Value x) { return x / (1 + abs(x)); }
Value elu(Value x, double alpha) { return select(x < 0, expm1(x) * alpha, x); }
Value leaky_relu(Value x, Operand slope) { return select(x < 0, x * slope, x); }

Value gelu(Value x, bool by_tanh) {
  if (!by_tanh) return x * 0.5 * (1 + erf(x * (1 / std::numbers::sqrt2)));
  return x * 0.5 * (1 + tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)));
}

Value truncated(Value x) { return select(x < 0, apply(Op::ceil, x), floor(x)); }

Value hypotenuse(Value a, Value b) {
  const Value larger = maximum(abs(a), abs(b));
  const Value length = larger * sqrt(1 + square(minimum(abs(a), abs(b)) / larger));
  return select(equal(abs(a), kInfinity) | equal(abs(b), kInfinity), kInfinity,
                select(equal(larger, 0), 0, length));
}

}  // namespace brz
