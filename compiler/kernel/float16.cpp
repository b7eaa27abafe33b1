#include "compiler/kernel/float16.h"

#include <limits>

namespace brz::kir {
namespace {

constexpr int64_t kSign = 0x80000000;
constexpr int64_t kExponent = 0x7F800000;
constexpr int64_t kQuietBit = 0x00400000;
constexpr int kDroppedBits = 13;               // of the fraction, from f32 to f16
constexpr int64_t kRebias = (127 - 15) << 23;  // from f16's exponent to f32's
constexpr double kSmallestNormal = 0x1p-14;    // of f16
constexpr double kSubnormalStep = 0x1p-24;

Value bits_of(Value x) { return bitcast(x, Scalar::i32); }
Value float_of(Value bits) { return bitcast(bits, Scalar::f32); }

bool is_native(DType dtype, Value x) {
  return x.builder->is_for_gpu() || (dtype == DType::f16 && x.builder->has_f16_conversions);
}

Value natively(Opcode opcode, Scalar result, DType dtype, Value x) {
  return x.builder->pure(opcode, {result, x.lanes()}, {x}, {dtype == DType::bf16 ? 1 : 0});
}

}  // namespace

Value float16_from_bits(DType dtype, Value bits) {
  if (is_native(dtype, bits)) return natively(Opcode::from_float16, Scalar::f32, dtype, bits);
  const Value wide = unsigned_convert(bits, Scalar::i32);
  if (dtype == DType::bf16) return float_of(wide << 16);
  const Value magnitude = wide & 0x7FFF;
  const Value shifted = magnitude << kDroppedBits;
  const Value normal = select(magnitude >= 0x7C00, shifted | kExponent, shifted + kRebias);
  const Value subnormal = bits_of(convert(magnitude, Scalar::f32) * kSubnormalStep);
  return float_of(select(magnitude < 0x0400, subnormal, normal) | ((wide << 16) & kSign));
}

Value float16_to_bits(DType dtype, Value x) {
  if (is_native(dtype, x)) return natively(Opcode::to_float16, Scalar::i16, dtype, x);
  const Value bits = bits_of(x);
  if (dtype == DType::bf16) return convert(bits >> 16, Scalar::i16);
  const Value magnitude = bits_of(abs(x));
  const Value normal = select(magnitude >= kExponent, (magnitude >> kDroppedBits) & 0x7FFF,
                              (magnitude - kRebias) >> kDroppedBits);
  const Value subnormal = convert(abs(x) * (1 / kSubnormalStep), Scalar::i32);
  return convert(select(abs(x) < kSmallestNormal, subnormal, normal) | ((bits & kSign) >> 16),
                 Scalar::i16);
}

Value round_to_float16(DType dtype, Value x) {
  if (is_native(dtype, x)) return float16_from_bits(dtype, float16_to_bits(dtype, x));
  const Value bits = bits_of(x);
  if (dtype == DType::bf16) {
    const Value nearest = bits + 0x7FFF + ((bits >> 16) & 1);
    return float_of(select(is_nan(x), bits | kQuietBit, nearest) & 0xFFFF0000);
  }
  // Adding a number 2^13 times as large makes the hardware round the surplus bits away.
  const Value power = float_of(bits & kExponent);
  const Value shifter = min(max(power, kSmallestNormal), 0x1p15) * 0x1p13;
  const Value nearest = (abs(x) + shifter) - shifter;
  const Value bounded = select(nearest >= 0x1p16, std::numeric_limits<double>::infinity(), nearest);
  return float_of(bits_of(bounded) | (bits & kSign));
}

Value narrow_for_float16(Value x) {
  const Value nearest = convert(x, Scalar::f32);
  const Value back = convert(nearest, Scalar::f64);
  const Value truncated = bits_of(nearest) - convert(abs(back) > abs(x), Scalar::i32);
  return float_of(truncated | convert(not_equal(back, x), Scalar::i32));
}

}  // namespace brz::kir
