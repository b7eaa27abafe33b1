#include "tests/support/random/tracked.h"

#include <initializer_list>
#include <numbers>
#include <utility>

#include "tests/support/tensors.h"

namespace brz::testing {
namespace {

/// The error of a value of which only the signs of zeros may differ.
constexpr double kSignOfZero = 1e-300;
constexpr double kMathUlps = 8;

double epsilon(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1p-10;
    case DType::bf16: return 0x1p-7;
    case DType::f32: return 0x1p-23;
    default: return 0x1p-52;
  }
}

/// One ulp at `magnitude`, which is never less than the gap between subnormal numbers.
double ulp(DType dtype, double magnitude) {
  return epsilon(dtype) * magnitude + (dtype == DType::f16 ? 0x1p-24 : 0x1p-120);
}

std::pair<double, double> integer_range(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const double count = std::exp2(8.0 * static_cast<double>(byte_width(dtype)));
  return is_signed(dtype) ? std::pair(-count / 2, count / 2 - 1) : std::pair(0.0, count - 1);
}

Tracked unreliable(Value value) { return {value, -kInf, kInf, kInf}; }

/// Allows for rounding, wrapping and overflow in the range of a result.
Tracked settle(Tracked x) {
  if (!is_float(x.dtype())) {
    const auto [lowest, highest] = integer_range(x.dtype());
    const bool fits = x.low >= lowest && x.high <= highest && x.bound() < 0x1p52;
    return {x.value, fits ? x.low : lowest, fits ? x.high : highest, x.is_exact() ? 0 : kInf};
  }
  const double limit = x.dtype() == DType::f16 ? 3e4 : 1e30;
  if (!(std::abs(x.low) < limit && std::abs(x.high) < limit)) {
    return x.is_exact() ? Tracked{x.value, -kInf, kInf, 0, x.contractible} : unreliable(x.value);
  }
  // A bound may be rounded toward 0 as far as 0 itself.
  x.low =
      x.low >= 0 ? std::max(0.0, x.low - ulp(x.dtype(), x.low)) : x.low - ulp(x.dtype(), -x.low);
  x.high = x.high <= 0 ? std::min(0.0, x.high + ulp(x.dtype(), -x.high))
                       : x.high + ulp(x.dtype(), x.high);
  return x;
}

/// A result between the least and the greatest of `corners`, rounded from one that is off by
/// `error`.
Tracked rounded(Value value, std::initializer_list<double> corners, double error) {
  Tracked result{value, std::min(corners), std::max(corners), error};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); })) {
    result.low = -kInf;
  }
  if (error != 0) result.error = error + ulp(value.dtype(), result.bound() + error);
  return settle(result);
}

/// The result of a math function.
Tracked approximate(Value value, std::initializer_list<double> corners, double error) {
  const double bound = std::max({1.0, std::abs(std::min(corners)), std::abs(std::max(corners))});
  return rounded(value, corners, error + kMathUlps * ulp(accumulator_dtype(value.dtype()), bound));
}

Tracked float_unary(Op op, Value value, const Tracked& x) {
  const double low = x.low - x.error;
  const double high = x.high + x.error;
  if (op == Op::sign || op == Op::floor || op == Op::ceil || op == Op::round) {
    return x.is_exact() ? exact(value, x.low - 1, x.high + 1) : unreliable(value);
  }
  if (op == Op::sqrt) {
    return rounded(value, {std::sqrt(low), std::sqrt(high)},
                   x.is_exact() ? 0 : x.error / std::sqrt(low));
  }
  if (x.bound() > 80) return unreliable(value);
  switch (op) {
    case Op::exp:
      return approximate(value, {std::exp(low), std::exp(high)}, std::exp(high) * x.error);
    case Op::expm1:
      return approximate(value, {std::expm1(low), std::expm1(high)}, std::exp(high) * x.error);
    case Op::log: return approximate(value, {std::log(low), std::log(high)}, x.error / low);
    case Op::log1p:
      return approximate(value, {std::log1p(low), std::log1p(high)}, x.error / (1 + low));
    case Op::logistic: return approximate(value, {0, 1}, x.error / 4);
    default: return approximate(value, {-1, 1}, x.error * 2 * std::numbers::inv_sqrtpi);
  }
}

Tracked sum(Value value, const Tracked& a, double b_low, double b_high, const Tracked& b) {
  double error = a.error + b.error;
  if (a.contractible) error += ulp(a.dtype(), a.bound());
  if (b.contractible) error += ulp(b.dtype(), b.bound());
  return rounded(value, {a.low + b_low, a.high + b_high}, error);
}

Tracked product(Value value, const Tracked& a, const Tracked& b) {
  const bool is_exact = a.is_exact() && b.is_exact();
  const double error = is_exact ? 0 : a.error * (b.bound() + b.error) + b.error * a.bound();
  // An error that has underflowed is still an error.
  return rounded(value, {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high},
                 is_exact ? 0 : error + kSignOfZero);
}

Tracked quotient(Value value, const Tracked& a, const Tracked& b) {
  const bool is_exact = a.is_exact() && b.is_exact();
  const double least = std::max(b.low, -b.high) - b.error;
  if (!(least > 0)) return is_exact ? exact(value, -kInf, kInf) : unreliable(value);
  return rounded(value, {a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high},
                 is_exact ? 0 : (a.error + b.error * a.bound() / least) / least + kSignOfZero);
}

Tracked power(Value value, const Tracked& a, const Tracked& b) {
  const double low = a.low - a.error;
  if (!(low > 0) || a.is_wild() || b.is_wild()) return unreliable(value);
  const double logarithm = std::max(std::abs(std::log(low)), std::abs(std::log(a.high)));
  const double largest = std::exp(logarithm * b.bound());
  const double own = kMathUlps * ulp(accumulator_dtype(a.dtype()), logarithm * b.bound());
  return approximate(value, {0, largest},
                     largest * (b.bound() / low * a.error + logarithm * b.error + own));
}

Tracked arithmetic(Op op, Value value, const Tracked& a, const Tracked& b) {
  if (op == Op::add) return sum(value, a, b.low, b.high, b);
  if (op == Op::sub) return sum(value, a, -b.high, -b.low, b);
  if (op == Op::mul) return product(value, a, b);
  if (is_float(a.dtype()) && op == Op::div) return quotient(value, a, b);
  if (is_float(a.dtype()) && op == Op::pow) return power(value, a, b);
  if (!a.is_exact() || !b.is_exact()) return unreliable(value);
  if (op == Op::atan2) {
    if (a.is_wild() || b.is_wild()) return unreliable(value);
    return approximate(value, {-std::numbers::pi, std::numbers::pi}, 0);
  }
  if (op == Op::rem && !a.is_wild() && b.low > 0) return exact(value, -b.high, b.high);
  return exact(value, -kInf, kInf);
}

}  // namespace

bool Tracked::is_reliable() const {
  const double share = accumulator_dtype(dtype()) == dtype() ? 2e-3 : 5e-2;
  return error <= share * (is_wild() ? 1 : std::clamp(bound(), 1.0, 100.0));
}

Tracked exact(Value value, double low, double high) { return settle({value, low, high}); }

Tracked number(const Tracked& like, double value) {
  return exact(scalar(like.value.graph(), like.dtype(), value), value, value);
}

Tracked assume(Tracked x, double low, double high) {
  x.low = low;
  x.high = high;
  return x;
}

Tracked moved(Value value, Tracked x) {
  x.value = value;
  return x;
}

Tracked merged(Value value, const Tracked& a, const Tracked& b) {
  return {value, std::min(a.low, b.low), std::max(a.high, b.high), std::max(a.error, b.error),
          a.contractible || b.contractible};
}

Tracked combined(Value value, const Tracked& x, Op combine, double terms, bool may_be_empty) {
  if (!is_float(x.dtype())) return settle({value, -kInf, kInf, x.error});
  const double drift = epsilon(accumulator_dtype(x.dtype()));
  if (combine == Op::add) {
    return rounded(value, {std::min(0.0, terms * x.low), std::max(0.0, terms * x.high)},
                   terms * (x.error + terms * drift * x.bound()) + kSignOfZero);
  }
  if (combine == Op::mul) {
    const double bound = std::pow(std::max(1.0, x.bound() + x.error), terms);
    return rounded(value, {-bound, bound}, terms * bound * (x.error + drift) + kSignOfZero);
  }
  Tracked result = moved(value, may_be_empty ? assume(x, -kInf, kInf) : x);
  result.error = std::max(x.error, kSignOfZero);
  return result;
}

Tracked sum_of_products(Value value, const Tracked& a, const Tracked& b, double terms) {
  const double bound = terms * a.bound() * b.bound();
  if (!is_float(a.dtype())) return settle({value, -bound, bound, a.error + b.error});
  // Rounding errors of varied terms add up like a random walk.
  const double own = 2 * std::sqrt(terms) * ulp(accumulator_dtype(a.dtype()), std::max(1.0, bound));
  return rounded(value, {-bound, bound},
                 terms * (a.error * b.bound() + b.error * a.bound()) + own + kSignOfZero);
}

Tracked decided_by(Value value, const Tracked& x, double low, double high) {
  return x.error <= kSignOfZero ? exact(value, low, high) : unreliable(value);
}

Tracked apply(Op op, const Tracked& x) {
  const Value value = apply(op, x.value);
  if (!is_float(x.dtype())) {
    return settle(op == Op::sign ? Tracked{value, -1, 1, x.error}
                                 : Tracked{value, -kInf, kInf, x.error});
  }
  if (op == Op::neg) return moved(value, assume(x, -x.high, -x.low));
  if (op == Op::abs) return moved(value, x.is_wild() ? x : assume(x, 0, x.bound()));
  Tracked result = float_unary(op, value, x);
  result.contractible = x.contractible;
  return result;
}

Tracked apply(Op op, const Tracked& a, const Tracked& b) {
  const Value value = apply(op, a.value, b.value);
  const Tracked both = merged(value, a, b);
  if (value.dtype() == DType::boolean) return decided_by(value, both, 0, 1);
  if (op == Op::min || op == Op::max) {
    if (both.is_wild()) return assume(both, -kInf, kInf);
    return op == Op::min ? assume(both, both.low, std::min(a.high, b.high))
                         : assume(both, std::max(a.low, b.low), both.high);
  }
  Tracked result = arithmetic(op, value, a, b);
  // The simplifier may turn a quotient into a product, or drop an op that does nothing.
  result.contractible =
      is_float(a.dtype()) && (op == Op::mul || op == Op::div || both.contractible);
  return result;
}

Tracked select(const Tracked& condition, const Tracked& if_true, const Tracked& if_false) {
  const Value value = select(condition.value, if_true.value, if_false.value);
  return condition.is_exact() ? merged(value, if_true, if_false) : unreliable(value);
}

Tracked cast(const Tracked& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  const Value value = cast(x.value, dtype);
  if (dtype == DType::boolean) return decided_by(value, x, 0, 1);
  if (!is_float(dtype)) return decided_by(value, x, std::trunc(x.low), std::trunc(x.high));
  Tracked result = rounded(value, {x.low, x.high}, x.error);
  result.contractible = x.contractible;
  return result;
}

Tracked bitcast(const Tracked& x, DType dtype) {
  const Value value = bitcast(x.value, dtype);
  // The bits of a NaN are not defined.
  return x.is_exact() && !x.is_wild() ? exact(value, -kInf, kInf) : unreliable(value);
}

Tracked tame(const Tracked& x, double limit) {
  if (x.bound() <= 1.1 * limit) return x;
  const double low = is_unsigned(x.dtype()) ? 0 : -limit;
  Value value = clamp(x.value, low, limit);
  if (x.is_wild()) value = select(equal(x.value, x.value), value, 1);
  return moved(value, assume(x, low, limit));
}

}  // namespace brz::testing
