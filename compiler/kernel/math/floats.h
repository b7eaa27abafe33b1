// What the elementary functions share: the fields of a float, polynomials and exact arithmetic.
// Nothing here depends on whether `mul_add` is fused.
#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "compiler/kernel/loop_builder.h"

namespace brz::kir {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

using Constants = std::span<const double>;

inline bool is_f32(Value x) { return x.scalar() == Scalar::f32; }
inline int fraction_bits(Value x) { return is_f32(x) ? 23 : 52; }
inline int exponent_bias(Value x) { return is_f32(x) ? 127 : 1023; }
inline int64_t fraction_mask(Value x) { return (int64_t{1} << fraction_bits(x)) - 1; }
inline double smallest_normal(Value x) { return is_f32(x) ? 0x1p-126 : 0x1p-1022; }
/// The constants that go with the type of `x`.
inline Constants for_type(Value x, Constants f32, Constants f64) { return is_f32(x) ? f32 : f64; }

inline Value to_bits(Value x) { return bitcast(x, is_f32(x) ? Scalar::i32 : Scalar::i64); }
inline Value from_bits(Value bits) {
  return bitcast(bits, bits.scalar() == Scalar::i32 ? Scalar::f32 : Scalar::f64);
}
/// These integers are in the order of the magnitudes, with a NaN above all numbers.
inline Value magnitude_bits(Value x) { return to_bits(abs(x)); }
inline Value has_sign_bit(Value x) { return to_bits(x) < 0; }
/// `x`, negated where the sign bit of `sign` is set.
Value times_sign(Value x, Value sign);
/// Keeps NaN.
inline Value clamp(Value x, double low, double high) { return min(max(x, low), high); }

/// The coefficients start with the constant term.
Value polynomial(Value x, Constants coefficients);

struct Rounded {
  Value whole;  // as a float
  Value bits;   // an integer whose low bits are those of `whole + bias`
};

/// The integer nearest to `x * factor`, which must be below 2^22 in f32 and 2^51 in f64.
Rounded round_product(Value x, double factor, int bias = 0);

/// 2^(biased - exponent_bias), from the low bits of `biased`; zero where those are 0.
Value power_of_two(Value biased);

/// A number held to twice the precision, as a sum.
struct Wide {
  Value high;
  Value low;
};

/// Exact where `larger` is zero, or its exponent is at least that of `smaller`.
Wide exact_sum(Value larger, Value smaller);
/// Exact unless it overflows or underflows.
Wide exact_product(Value a, Value b);
Wide wide_product(Wide a, Wide b);

}  // namespace brz::kir
