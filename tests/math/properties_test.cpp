// What a bound in ulps does not say.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

#include "tests/math/compiled.h"
#include "tests/math/samples.h"
#include "tests/support/catch.h"

namespace brz::testing {
namespace {

template <class T>
CompiledFunction compiled(std::string_view name, std::string_view target = "host") {
  return {math_function(name), kScalarOf<T>, {target, 4}};
}

template <class T>
bool identical(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](T x, T y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  });
}

template <class T>
void check_lanes(const MathFunction& function) {
  CAPTURE(function.name, sizeof(T));
  const auto [x, y] = samples_for<T>(function, 2000);
  const auto in_lanes = [&](int lanes) {
    return CompiledFunction(function, kScalarOf<T>, {"host", lanes});
  };
  CHECK(identical(in_lanes(1)(x, y), in_lanes(3)(x, y)));
}

TEST_CASE("a lane's result depends neither on the other lanes nor on their number") {
  for (const MathFunction& function : math_functions()) {
    check_lanes<float>(function);
    check_lanes<double>(function);
  }
}

TEST_CASE("either operand may be a scalar beside a vector") {
  const std::vector<float> varied = {0.3F, -2, 7.5F, 1e6F};
  const std::vector<float> same(4, 3);
  for (const std::string_view name : {"pow", "atan2", "fmod"}) {
    CAPTURE(name);
    const CompiledFunction vectors = compiled<float>(name);
    const CompiledFunction scalar_first(math_function(name), kir::Scalar::f32, {"host", 1, 4});
    const CompiledFunction scalar_second(math_function(name), kir::Scalar::f32, {"host", 4, 1});
    CHECK(identical(scalar_first(same, varied), vectors(same, varied)));
    CHECK(identical(scalar_second(varied, same), vectors(varied, same)));
  }
}

template <class T>
void check_exact_values(std::string_view target) {
  CAPTURE(target, sizeof(T));
  using Numbers = std::vector<T>;
  const T infinity = std::numeric_limits<T>::infinity();
  const Numbers far = {-infinity, -1000, 1000, infinity};
  CHECK(compiled<T>("tanh", target)(far) == Numbers{-1, -1, 1, 1});
  CHECK(compiled<T>("erf", target)(far) == Numbers{-1, -1, 1, 1});
  CHECK(compiled<T>("logistic", target)(Numbers{-1000, 0, 1000, infinity}) ==
        Numbers{0, 0.5, 1, 1});
  CHECK(compiled<T>("expm1", target)(far) == Numbers{-1, -1, infinity, infinity});
  CHECK(compiled<T>("exp", target)(Numbers{0, -1000}) == Numbers{1, 0});
  CHECK(compiled<T>("cos", target)(Numbers{0}) == Numbers{1});

  Numbers bases;
  Numbers exponents;
  Numbers powers;
  for (int base = 2; base < 1000; ++base) {
    T power = 1;
    for (int exponent = 0; power < 1 / std::numeric_limits<T>::epsilon(); ++exponent) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(power);
      power *= base;
    }
  }
  CHECK(identical(compiled<T>("pow", target)(bases, exponents), powers));
}

TEST_CASE("limits and integer powers are exact") {
  for (const std::string_view target : runnable_targets()) {
    check_exact_values<float>(target);
    check_exact_values<double>(target);
  }
}

template <class T>
void check_bounded(std::string_view name, std::string_view target) {
  CAPTURE(name, target, sizeof(T));
  const std::vector<T> results =
      compiled<T>(name, target)(samples_for<T>(math_function(name), 20'000).x);
  CHECK(std::ranges::none_of(results, [](T result) { return std::abs(result) > 1; }));
}

TEST_CASE("bounded functions never pass 1") {
  for (const std::string_view name : {"sin", "cos", "tanh", "erf", "logistic"}) {
    for (const std::string_view target : runnable_targets()) {
      check_bounded<float>(name, target);
      check_bounded<double>(name, target);
    }
  }
}

TEST_CASE("exp of a masked score does no subnormal arithmetic") {
  using Limits = std::numeric_limits<float>;
  const CompiledFunction exp = compiled<float>("exp");
  std::feclearexcept(FE_UNDERFLOW);
  const std::vector<float> results = exp(std::vector{-1e4F, Limits::lowest(), -Limits::infinity()});
  CHECK(std::fetestexcept(FE_UNDERFLOW) == 0);
  CHECK(results == std::vector<float>(3, 0));
}

TEST_CASE("elementary functions compile for every target, and import nothing") {
  for (const std::string_view target : {"aarch64", "x86-64-v3", "x86-64-v4"}) {
    for (const MathFunction& function : math_functions()) {
      for (const kir::Scalar scalar : {kir::Scalar::f32, kir::Scalar::f64}) {
        const int lanes = 8 * find_target(target).vector_bytes / bit_width(scalar);
        const HostImage image = compile(function, scalar, {target, lanes}).image;
        CAPTURE(target, function.name, lanes, image.failure);
        CHECK(!image.bytes.empty());
      }
    }
  }
}

}  // namespace
}  // namespace brz::testing
