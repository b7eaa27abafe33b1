// Exponential, trigonometric and hyperbolic functions.
#include "formulas/formulas.h"
#include "formulas/numbers/elementary.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

template <Op op>
Value native(const OnnxNode& node) {
  return apply(op, node.input(0));
}

template <Value (*function)(Value)>
Value derived(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(function(widen(x)), x.dtype());
}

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
