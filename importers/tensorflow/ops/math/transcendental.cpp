// Exponential, trigonometric, hyperbolic and special functions.
#include "formulas/numbers/elementary.h"
#include "formulas/numbers/special_functions.h"
#include "importers/common/elementwise.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value times_log(Value x, Value y) { return unless_zero(x, x * log(y)); }
Value times_log1p(Value x, Value y) { return unless_zero(x, x * log1p(y)); }

}  // namespace

Rules transcendental_rules() {
  return {
      {"Acos", of_one<arc_cosine>},
      {"Acosh", of_one<area_cosine>},
      {"Asin", of_one<arc_sine>},
      {"Asinh", of_one<area_sine>},
      {"Atan", of_one<arc_tangent>},
      {"Atan2", binary<Op::atan2>},
      {"Atanh", of_one<area_tangent>},
      {"Cos", unary<Op::cos>},
      {"Cosh", of_one<hyperbolic_cosine>},
      {"Digamma", of_one<digamma>},
      {"Erf", unary<Op::erf>},
      {"Erfc", of_one<complementary_erf>},
      {"Erfinv", of_one<inverse_erf>},
      {"Exp", unary<Op::exp>},
      {"Expm1", unary<Op::expm1>},
      {"Lgamma", of_one<log_gamma>},
      {"Log", unary<Op::log>},
      {"Log1p", unary<Op::log1p>},
      {"Ndtri", of_one<normal_quantile>},
      {"Polygamma", of_two<polygamma>},
      {"Sin", unary<Op::sin>},
      {"Sinh", of_one<hyperbolic_sine>},
      {"Tan", of_one<tangent>},
      {"Xlog1py", of_two<times_log1p>},
      {"Xlogy", of_two<times_log>},
      {"Zeta", of_two<hurwitz_zeta>},
  };
}

}  // namespace brz::tf
