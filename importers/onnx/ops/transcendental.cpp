// Exponential, trigonometric and hyperbolic functions. Each form keeps its relative accuracy near
// zero, and overflows only where the result does.
#include <numbers>

#include "importers/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// From here on, x * x + 1 is x * x even in f64.
constexpr double kLarge = 1 << 28;

template <Op op>
Value native(const OnnxNode& node) {
  return apply(op, node.input(0));
}

template <Value (*function)(Value)>
Value derived(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(function(widen(x)), x.dtype());
}

Value with_sign_of(Value x, Value magnitude) { return apply(Op::sign, x) * magnitude; }
Value other_leg(Value x) { return sqrt((1 - x) * (1 + x)); }

Value tangent(Value x) { return apply(Op::sin, x) / apply(Op::cos, x); }
Value arc_sine(Value x) { return apply(Op::atan2, x, other_leg(x)); }
Value arc_cosine(Value x) { return apply(Op::atan2, other_leg(x), x); }
Value arc_tangent(Value x) { return apply(Op::atan2, x, 1); }

Value half_exp(Value x) {
  const Value root = exp(x * 0.5);
  return root * 0.5 * root;
}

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

Value error_function(const OnnxNode& node) {
  const Value x = node.input(0);
  return is_float(x.dtype()) ? erf(x) : cast(erf(cast(x, DType::f64)), x.dtype());
}

}  // namespace

Rules transcendental_rules() {
  return {
      {"Acos", derived<arc_cosine>},  {"Acosh", derived<area_cosine>},
      {"Asin", derived<arc_sine>},    {"Asinh", derived<area_sine>},
      {"Atan", derived<arc_tangent>}, {"Atanh", derived<area_tangent>},
      {"Cos", native<Op::cos>},       {"Cosh", derived<hyperbolic_cosine>},
      {"Erf", error_function},        {"Exp", native<Op::exp>},
      {"Expm1", native<Op::expm1>},   {"Log", native<Op::log>},
      {"Log1p", native<Op::log1p>},   {"Sigmoid", native<Op::logistic>},
      {"Sin", native<Op::sin>},       {"Sinh", derived<hyperbolic_sine>},
      {"Tan", derived<tangent>},      {"Tanh", native<Op::tanh>},
  };
}

}  // namespace brz::onnx
