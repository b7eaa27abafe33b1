#include "tests/math/functions.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/kernel/math.h"

namespace brz::testing {
namespace {

using kir::Value;
using Real = long double;

Real logistic_reference(Real x) { return 1 / (1 + std::exp(-x)); }

template <Value (*Build)(Value), Real (*Reference)(Real)>
constexpr MathFunction unary(std::string_view name, double f32_ulps, double f64_ulps) {
  const auto build = [](Value x, Value) { return Build(x); };
  const auto reference = [](Real x, Real) { return Reference(x); };
  return {name, 1, build, reference, f32_ulps, f64_ulps};
}

constexpr std::array kFunctions = {
    unary<kir::exp, expl>("exp", 2, 2),
    unary<kir::expm1, expm1l>("expm1", 2, 2),
    unary<kir::log, logl>("log", 2, 2),
    unary<kir::log1p, log1pl>("log1p", 2, 2),
    unary<kir::sin, sinl>("sin", 2, 2),
    unary<kir::cos, cosl>("cos", 2, 2),
    unary<kir::tanh, tanhl>("tanh", 3, 2),
    unary<kir::erf, erfl>("erf", 3, 2),
    unary<kir::logistic, logistic_reference>("logistic", 4, 2),
    MathFunction{"pow", 2, kir::pow, powl, 1, 1},
    MathFunction{"atan2", 2, kir::atan2, atan2l, 2, 2},
    MathFunction{"fmod", 2, kir::fmod, fmodl, 0, 0},
};

}  // namespace

std::span<const MathFunction> math_functions() { return kFunctions; }

const MathFunction& math_function(std::string_view name) {
  return *std::ranges::find(kFunctions, name, &MathFunction::name);
}

}  // namespace brz::testing
