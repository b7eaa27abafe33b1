// Floating-point formats, and rounding to them in software.
#pragma once

#include <cmath>

#include "tests/sim/ptx/statement.h"

namespace sim {

struct Format {
  int exponent_bits;
  int fraction_bits;

  u64 sign() const { return u64{1} << (exponent_bits + fraction_bits); }
  u64 infinity() const { return ((u64{1} << exponent_bits) - 1) << fraction_bits; }
  u64 nan() const { return sign() - 1; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  u64 flushed(u64 bits) const { return (bits & infinity()) == 0 ? bits & sign() : bits; }
};

// Of one element. A tf32 value lies 13 bits higher in its register than this format says.
Format format_of(Type type);
inline constexpr int tf32_padding = 13;

enum class Rounding : u8 { nearest_even, toward_zero, down, up, nearest_away };

double value_of(u64 bits, Format format);
u64 round_to(Format format, double value, Rounding rounding = Rounding::nearest_even);
// Rounds magnitude * 2^exponent.
u64 round_to(Format format, bool is_negative, u64 magnitude, int exponent, Rounding rounding);

inline float f16_value(u16 bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }
inline float bf16_value(u16 bits) { return std::bit_cast<float>(u32{bits} << 16); }

// What round_to gives for the nearest value, in a form that vectorizes.
inline u32 nearest_f16(float value) {
  return std::isnan(value) ? 0x7FFF : std::bit_cast<u16>(static_cast<_Float16>(value));
}

inline u32 nearest_bf16(float value) {
  const auto bits = std::bit_cast<u32>(value);
  return std::isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

inline float flushed(float value) {
  return std::fabs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
}

// A GPU's f32 arithmetic gives this one NaN, whose bits are all set but for the sign.
inline float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(0x7FFFFFFF) : value;
}
inline double canonical(double value) { return value; }

template <class T>
T saturated(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

// As min and max: a number beats NaN unless `keeps_nan`, and -0 is less than +0.
template <class T>
T extreme(T a, T b, bool is_max, bool keeps_nan) {
  const bool a_is_less = a < b || (a == b && std::signbit(a));
  const T ordered = a_is_less != is_max ? a : b;
  const T despite_nan = std::isnan(a) != keeps_nan ? b : a;
  return std::isnan(a) || std::isnan(b) ? despite_nan : ordered;
}

// For .ftz: replaces the floating sources, from operand `first` on, with flushed copies.
void flush_sources(Statement& s, Type type, std::size_t first, std::size_t end);
void flush_result(Statement& s, Type type);

// The slot of an f32 that equals the f16 or bf16 in the low half of `half`.
Slot widened_half(Statement& s, Slot half, Type type);

}  // namespace sim
