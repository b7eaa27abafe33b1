// Exponential, trigonometric and hyperbolic functions.
#include "formulas/numbers/elementary.h"
#include "importers/common/elementwise.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value error_function(const OnnxNode& node) {
  const Value x = node.input(0);
  return is_float(x.dtype()) ? erf(x) : cast(erf(cast(x, DType::f64)), x.dtype());
}

}  // namespace

Rules transcendental_rules() {
  return {
      {"Acos", of_one<arc_cosine>},  {"Acosh", of_one<area_cosine>},
      {"Asin", of_one<arc_sine>},    {"Asinh", of_one<area_sine>},
      {"Atan", of_one<arc_tangent>}, {"Atanh", of_one<area_tangent>},
      {"Cos", unary<Op::cos>},       {"Cosh", of_one<hyperbolic_cosine>},
      {"Erf", error_function},       {"Exp", unary<Op::exp>},
      {"Expm1", unary<Op::expm1>},   {"Log", unary<Op::log>},
      {"Log1p", unary<Op::log1p>},   {"Sigmoid", unary<Op::logistic>},
      {"Sin", unary<Op::sin>},       {"Sinh", of_one<hyperbolic_sine>},
      {"Tan", of_one<tangent>},      {"Tanh", unary<Op::tanh>},
  };
}

}  // namespace brz::onnx
