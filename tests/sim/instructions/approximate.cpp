// Approximate instructions. Each result is moved off the true one, by up to the documented error
// and by an amount that depends only on the operands.
#include <algorithm>
#include <numbers>

#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

struct Estimate {
  double exact;
  double error;
};

double ulp(double value) {
  return std::isnormal(value) ? std::ldexp(1.0, std::max(std::ilogb(value), -126) - 23) : 0;
}

Estimate within_ulps(double exact, double ulps) { return {exact, ulps * ulp(exact)}; }
Estimate within_ratio(double exact, double power) {
  return {exact, std::fabs(exact) * std::exp2(power)};
}

Estimate sinusoid(double exact, double angle) {
  const double turns = std::fabs(angle) / (2 * std::numbers::pi);
  return {exact, turns <= 1 ? std::exp2(-20.5) : std::exp2(-14.7) * std::max(1.0, turns / 50)};
}

Estimate logarithm(double x) {
  const double exact = std::log2(x);
  return x > 0.5 && x < 2 ? Estimate{exact, 0x1p-22} : within_ratio(exact, -22);
}

// In [-1, 1).
double noise(u64 seed) {
  seed = (seed ^ seed >> 29) * 0x9E3779B97F4A7C15;
  seed = (seed ^ seed >> 32) * 0x9E3779B97F4A7C15;
  return static_cast<double>(static_cast<s64>(seed)) * 0x1p-63;
}

float perturbed(Estimate estimate, float x, float y = 1) {
  const auto nearest = static_cast<float>(estimate.exact);
  // The results for zeros, infinities and NaN are specified exactly.
  if (x == 0 || !std::isfinite(x) || nearest == 0 || !std::isfinite(nearest))
    return canonical(nearest);
  const u64 seed = u64{std::bit_cast<u32>(x)} << 32 | std::bit_cast<u32>(y);
  const auto moved = static_cast<float>(estimate.exact + noise(seed) * estimate.error);
  const bool is_within = std::fabs(moved - estimate.exact) <= estimate.error;
  return is_within && (moved < 0) == (nearest < 0) ? moved : nearest;
}

void divide(Statement& s) {
  const bool has_full_range = s.expect_any({".approx", ".full"}) == 1;
  s.map([=](float a, float b) {
    // The short form multiplies by a reciprocal, which underflows.
    if (!has_full_range && std::fabs(b) > 0x1p126F) return canonical(a * std::copysign(0.0F, b));
    return perturbed(within_ulps(double{a} / b, 2), a, b);
  });
}

bool approximate_f32(Statement& s) {
  static constexpr std::pair<std::string_view, Estimate (*)(double)> functions[] = {
      {"rcp", [](double x) { return within_ulps(1 / x, 1); }},
      {"ex2", [](double x) { return within_ulps(std::exp2(x), 2); }},
      {"sqrt", [](double x) { return within_ratio(std::sqrt(x), -23); }},
      {"rsqrt", [](double x) { return within_ratio(1 / std::sqrt(x), -22.9); }},
      {"tanh", [](double x) { return within_ratio(std::tanh(x), -11); }},
      {"lg2", logarithm},
      {"sin", [](double x) { return sinusoid(std::sin(x), x); }},
      {"cos", [](double x) { return sinusoid(std::cos(x), x); }}};
  if (s.is("div")) {
    divide(s);
    return true;
  }
  for (const auto& [opcode, function] : functions) {
    if (!s.is(opcode)) continue;
    s.expect(".approx");
    if (s.is("tanh")) s.require(75, 70);
    const float limit = s.is("tanh") || s.is("sin") || s.is("cos") ? 1 : INFINITY;
    s.map([estimate = function, limit](float x) {
      return std::clamp(perturbed(estimate(x), x), -limit, limit);
    });
    return true;
  }
  return false;
}

bool approximate_f64(Statement& s, bool flushes) {
  if (!s.is("rsqrt") && !(s.is("rcp") && flushes)) return false;
  s.expect(".approx");
  // The .ftz forms read and write only the upper word.
  const u64 kept = flushes ? ~u64{0} << 32 : ~u64{0};
  s.map([kept, has_root = s.is("rsqrt")](u64 bits) {
    const auto x = std::bit_cast<double>(bits & kept);
    return std::bit_cast<u64>(1 / (has_root ? std::sqrt(x) : x)) & kept;
  });
  return true;
}

}  // namespace

bool decode_approximation(Statement& s) {
  const Type type = s.take_type();
  if (type.is_pair) return false;
  const bool flushes = s.accept(".ftz");
  if (flushes) flush_sources(s, type, 1, s.operands.size());
  if (!(type == f32_type ? approximate_f32(s) : approximate_f64(s, flushes))) return false;
  if (flushes) flush_result(s, type);
  return true;
}

}  // namespace sim
