#include "formulas/numbers/special_functions.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "formulas/formulas.h"
#include "formulas/numbers/elementary.h"
#include "formulas/reductions.h"

namespace brz {
namespace {

using std::numbers::pi;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// It starts with its constant term.
using Polynomial = std::vector<double>;

Value evaluate(const Polynomial& polynomial, Value x) {
  Operand sum = polynomial.back();
  for (size_t i = polynomial.size() - 1; i-- > 0;) sum = sum * x + polynomial[i];
  return sum.value;
}

/// The polynomial that equals `function` at this many of Chebyshev's nodes between `low` and
/// `high`, which is close to the best one.
Polynomial interpolate(long double (*function)(long double), double low, double high, int terms) {
  std::vector<long double> nodes;
  std::vector<long double> factors;
  for (int i = 0; i < terms; ++i) {
    nodes.push_back(std::lerp(low, high, 0.5 + 0.5 * std::cos(pi * (i + 0.5) / terms)));
    factors.push_back(function(nodes.back()));
  }
  // Newton's divided differences, and then his form multiplied out.
  for (int order = 1; order < terms; ++order) {
    for (int i = terms - 1; i >= order; --i) {
      factors[i] = (factors[i] - factors[i - 1]) / (nodes[i] - nodes[i - order]);
    }
  }
  for (int first = terms - 2; first >= 0; --first) {
    for (int i = first; i < terms - 1; ++i) factors[i] -= nodes[first] * factors[i + 1];
  }
  return {factors.begin(), factors.end()};
}

/// erfc(x) exp(x * x), from 0 until erfc underflows, and finite beyond. Times x + c, it is nearly
/// a polynomial in (x - c) / (x + c).
Value scaled_erfc(Value x) {
  static constexpr double kCenter = 3;
  const auto fit = [](double largest, int terms) {
    const auto exact = [](long double t) {
      const long double at = kCenter * (1 + t) / (1 - t);
      return std::erfc(at) * std::exp(at * at) * (at + kCenter);
    };
    return interpolate(exact, -1, (largest - kCenter) / (largest + kCenter), terms);
  };
  const Polynomial polynomial = x.dtype() == DType::f32 ? fit(10.1, 10) : fit(27.3, 22);
  const Value inverse = 1 / (x + kCenter);
  return evaluate(polynomial, 1 - inverse * (2 * kCenter)) * inverse;
}

/// The y whose erf is `level`, from 0 to 1. The caller gives log(1 - level), which it may know
/// better.
Value solve_erf(Value level, Value log_rest) {
  // Winitzki's approximation has two or three digits, and each of Newton's steps doubles them.
  constexpr double kShape = 0.147;
  const Value depth = maximum(-(log_rest + log1p(level)), 0);
  const Value offset = 2 / (pi * kShape) - depth * 0.5;
  Value y = sqrt(depth / (sqrt(square(offset) + depth / kShape) + offset) / kShape);
  for (int step = 0; step < (level.dtype() == DType::f32 ? 2 : 3); ++step) {
    const Value scaled = scaled_erfc(y);
    const Value reached = select(y < 0.5, log1p(-erf(y)), log(scaled) - square(y));
    y = y + (reached - log_rest) * scaled * (std::sqrt(pi) / 2);
  }
  return select(equal(log_rest, -kInfinity), kInfinity, y);
}

/// The asymptotic series of the gamma function's relatives reach the accuracy of f64 from here on.
constexpr int kAsymptotic = 10;
/// B(2), B(4), ...
constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6};

/// The sum of B(n) / divisor(n) / x ^ (n - 2) over n = 2, 4, ...
Value bernoulli_series(Value x, int (*divisor)(int n)) {
  Polynomial polynomial;
  for (const double number : kBernoulli) {
    polynomial.push_back(number / divisor(2 * static_cast<int>(polynomial.size()) + 2));
  }
  return evaluate(polynomial, 1 / square(x));
}

Value positive_log_gamma(Value x) {
  Value product = x;
  for (int i = 1; i < kAsymptotic; ++i) product = product * (x + i);
  const Value is_small = x < kAsymptotic;
  const Value z = select(is_small, x + kAsymptotic, x);
  const Value stirling = (z - 0.5) * (log(z) - 1) + (std::log(2 * pi) - 1) / 2 +
                         bernoulli_series(z, [](int n) { return n * (n - 1); }) / z;
  return select(equal(x, 1) | equal(x, 2), 0, stirling - log(select(is_small, product, 1)));
}

Value positive_digamma(Value x) {
  Value sum = 1 / x;
  for (int i = 1; i < kAsymptotic; ++i) sum = sum + 1 / (x + i);
  const Value z = x + kAsymptotic;
  return log(z) - 0.5 / z - bernoulli_series(z, [](int n) { return n; }) / square(z) - sum;
}

/// Pi times `x`, less the nearest multiple of pi.
Value reduced_angle(Value x) { return (x - apply(Op::round, x)) * pi; }

Value is_whole(Value x) { return equal(floor(x), x); }

/// Euler and Maclaurin's formula, for a `q` that is large beside `s`.
Value zeta_tail(Value s, Value q) {
  Value sum = q / (s - 1) + 0.5;
  Value factor = s / q * 0.5;
  int n = 2;
  for (const double number : kBernoulli) {
    sum = sum + factor * number;
    factor = factor * (s + (n - 1)) * (s + n) / (square(q) * ((n + 1) * (n + 2)));
    n += 2;
  }
  const Value power = pow(q, -s);
  return select(equal(power, 0), 0, power * sum);
}

}  // namespace

Value complementary_erf(Value x) {
  const Value tail = scaled_erfc(abs(x)) * exp(-square(x));
  return select(x < 0, 2 - tail, tail);
}

Value inverse_erf(Value x) { return with_sign_of(x, solve_erf(abs(x), log1p(-abs(x)))); }

Value normal_quantile(Value p) {
  const Value level = p * 2 - 1;
  return with_sign_of(level, solve_erf(abs(level), log(minimum(p, 1 - p) * 2))) *
         std::numbers::sqrt2;
}

Value log_gamma(Value x) {
  const Value z = cast(x, DType::f64);
  const Value right = positive_log_gamma(select(z < 0, 1 - z, z));
  const Value reflected = std::log(pi) - log(abs(apply(Op::sin, reduced_angle(z)))) - right;
  return cast(select(equal(z, -kInfinity), kInfinity, select(z < 0, reflected, right)), x.dtype());
}

Value digamma(Value x) {
  const Value z = cast(x, DType::f64);
  const Value right = positive_digamma(select(z < 0, 1 - z, abs(z)));
  const Value reflected = select(is_whole(z), kNan, right - pi / tangent(reduced_angle(z)));
  return cast(select(z < 0, reflected, right), x.dtype());
}

Value polygamma(Value order, Value x) {
  const Value s = cast(order, DType::f64) + 1;
  const Value magnitude = exp(positive_log_gamma(s)) * hurwitz_zeta(s, cast(x, DType::f64));
  const Value higher = cast(select(is_whole(s * 0.5), magnitude, -magnitude), x.dtype());
  const Value zeroth = select(equal(x, 0), kNan, digamma(x));
  return select(equal(order, 0), zeroth, select(is_whole(order), higher, kNan));
}

Value hurwitz_zeta(Value s, Value q) {
  const DType dtype = q.dtype();
  const Shape shape = broadcast_shapes(s.shape(), q.shape());
  s = cast(s, DType::f64);
  q = broadcast_to(cast(q, DType::f64), shape);
  const Value is_pole = (q <= 0) & is_whole(q);
  // Beyond an exponent of 200, the tail underflows.
  const auto is_early = [&](Value base) { return base < minimum(s, 200) + kAsymptotic; };
  const Value start = select(is_pole | (s <= 1), kInfinity, q);
  const auto add_term = [&](const Values& carried) -> Values {
    const Value adds = is_early(carried[0]);
    const Value base = select(adds, carried[0] + 1, carried[0]);
    return {~all_of(~is_early(base)), base, carried[1] + select(adds, pow(carried[0], -s), 0)};
  };
  const Values head =
      loop(~all_of(~is_early(start)), {start, full(q.graph(), q.type(), 0)}, add_term);
  const Value at_pole = select(is_whole(s * 0.5), kInfinity, scalar(q.graph(), DType::f64, kNan));
  const Value sum = select(is_pole, at_pole, head[1] + zeta_tail(s, head[0]));
  return cast(select(s < 1, kNan, select(equal(s, 1), kInfinity, sum)), dtype);
}

}  // namespace brz
