#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "tests/math/compiled.h"
#include "tests/math/samples.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

/// Infinite where NaN, an infinity, an exact zero or the sign is wrong.
template <class T>
double error_in_ulps(T result, long double exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(exact) || std::isnan(result))
    return std::isnan(exact) && std::isnan(result) ? 0 : kWrong;
  if (std::signbit(result) != std::signbit(exact)) return kWrong;
  if (exact == 0 || std::isinf(static_cast<T>(exact)))
    return result == static_cast<T>(exact) ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent);
  return std::ldexp(std::abs(result - exact), Limits::digits - exponent);
}

std::vector<Variant> runnable_variants(int bytes_each) {
  std::vector<Variant> variants;
  for (const std::string_view target : runnable_targets()) {
    for (const int lanes : {find_target(target).vector_bytes / bytes_each, 1}) {
      for (const bool optimize : {true, false})
        variants.push_back({target, lanes, lanes, optimize});
    }
  }
  return variants;
}

/// Returns the worst error of each variant.
template <class T>
std::vector<double> check_accuracy(const MathFunction& function, int count) {
  const Samples<T> samples = samples_for<T>(function, count);
  std::vector<long double> exact(samples.x.size());
  for (size_t i = 0; i < exact.size(); ++i)
    exact[i] = function.reference(samples.x[i], samples.y[i]);

  std::vector<double> errors;
  for (const Variant& variant : runnable_variants(sizeof(T))) {
    const std::vector<T> results =
        CompiledFunction(function, kScalarOf<T>, variant)(samples.x, samples.y);
    double worst = 0;
    size_t at = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      if (const double error = error_in_ulps(results[i], exact[i]); error > worst) {
        worst = error;
        at = i;
      }
    }
    INFO(fmt::format("f{} {}({}, {}) in {} lanes for {} is {}, not {}", 8 * sizeof(T),
                     function.name, samples.x[at], samples.y[at], variant.x_lanes, variant.target,
                     results[at], exact[at]));
    CAPTURE(variant.optimize);
    CHECK(worst <= (sizeof(T) == 4 ? function.f32_ulps : function.f64_ulps));
    errors.push_back(worst);
  }
  return errors;
}

TEST_CASE("elementary functions agree with libm") {
  constexpr int kSamples = 50'000;
  for (const MathFunction& function : math_functions()) {
    check_accuracy<float>(function, kSamples);
    check_accuracy<double>(function, kSamples);
  }
}

TEST_CASE("the worst errors, for docs/math.md", "[.survey]") {
  constexpr int kSamples = 4'000'000;
  for (const MathFunction& function : math_functions()) {
    const std::vector<double> narrow = check_accuracy<float>(function, kSamples);
    const std::vector<double> wide = check_accuracy<double>(function, kSamples);
    fmt::print("| `{}` | {:.2f} | {:.2f} | {:.2f} | {:.2f} |\n", function.name, narrow.front(),
               narrow.back(), wide.front(), wide.back());
  }
}

}  // namespace
}  // namespace brz::testing
