// The functions under test, each with its reference and the error that it may have.
#pragma once

#include <span>
#include <string_view>

#include "compiler/kernel/loop_builder.h"

namespace brz::testing {

/// A function of one argument ignores the second.
struct MathFunction {
  std::string_view name;
  int arity;
  kir::Value (*build)(kir::Value, kir::Value);
  long double (*reference)(long double, long double);
  double f32_ulps;
  double f64_ulps;
};

std::span<const MathFunction> math_functions();
const MathFunction& math_function(std::string_view name);

}  // namespace brz::testing
