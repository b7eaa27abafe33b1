// Conversions between f32 and the 16-bit floats that compile to a few instructions.
#pragma once

#include <bit>
#include <cstdint>

namespace brz::kernels {

inline constexpr uint32_t kF32Sign = 0x8000'0000;
inline constexpr uint32_t kF32Infinity = 0x7f80'0000;
inline constexpr uint32_t kF16Sign = 0x8000;
inline constexpr uint32_t kF16Infinity = 0x7c00;
/// f16 has 13 fewer bits of fraction than f32, and its exponent's bias is smaller by 112.
inline constexpr uint32_t kF16Shift = 13;
inline constexpr uint32_t kF16Rebias = 112U << 23U;

/// `bits` without its `count` lowest ones, rounded to the nearest and ties to even.
constexpr uint32_t drop_bits(uint32_t bits, uint32_t count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1U)) >> count;
}

constexpr float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

constexpr uint16_t to_bf16(float x) {
  constexpr uint32_t kQuiet = 0x40;
  const auto bits = std::bit_cast<uint32_t>(x);
  return (bits & ~kF32Sign) > kF32Infinity ? (bits >> 16U) | kQuiet : drop_bits(bits, 16);
}

constexpr float from_f16(uint16_t bits) {
  constexpr uint32_t kSmallestNormal = 0x400;
  const uint32_t magnitude = bits & ~kF16Sign;
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  uint32_t wide = (magnitude << kF16Shift) + kF16Rebias;
  if (magnitude >= kF16Infinity) wide |= kF32Infinity;
  if (magnitude < kSmallestNormal) wide = std::bit_cast<uint32_t>(subnormal);
  return std::bit_cast<float>(wide | ((bits & kF16Sign) << 16U));
}

constexpr uint16_t to_f16(float x) {
  constexpr uint32_t kNaN = 0x7e00;
  const auto bits = std::bit_cast<uint32_t>(x);
  const uint32_t magnitude = bits & ~kF32Sign;
  // Floats just above 0.5 are as far apart as subnormal f16s, so the addition does their rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                             std::bit_cast<uint32_t>(0.5F);
  uint32_t narrow = drop_bits(magnitude - kF16Rebias, kF16Shift);
  if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) narrow = subnormal;
  if (magnitude >= std::bit_cast<uint32_t>(0x1p16F)) narrow = kF16Infinity;
  if (magnitude > kF32Infinity) narrow = kNaN;
  return narrow | ((bits & kF32Sign) >> 16U);
}

}  // namespace brz::kernels
