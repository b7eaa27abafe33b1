#include "tests/sim/instructions/formats.h"

namespace sim {
namespace {

bool rounds_up(Rounding rounding, bool is_negative, bool is_odd, bool has_half, bool has_rest) {
  switch (rounding) {
    case Rounding::nearest_even: return has_half && (has_rest || is_odd);
    case Rounding::nearest_away: return has_half;
    case Rounding::down: return is_negative && (has_half || has_rest);
    case Rounding::up: return !is_negative && (has_half || has_rest);
    default: return false;
  }
}

void flush(Statement& s, Type type, Slot to, Slot from) {
  const Format format = format_of(type);
  const int width = type.element_bits();
  if (type.bits == 64) {
    s.map(
        [=](u64 bits) {
          if (width == 64) return format.flushed(bits);
          return format.flushed(bits & 0xFFFFFFFF) | format.flushed(bits >> 32) << 32;
        },
        {to, from});
  } else if (width == 32) {
    s.map([](float value) { return flushed(value); }, {to, from});
  } else {
    s.map(
        [=](u32 bits) {
          return static_cast<u32>(format.flushed(bits & 0xFFFF) | format.flushed(bits >> 16) << 16);
        },
        {to, from});
  }
}

}  // namespace

Format format_of(Type type) {
  if (type.kind == Kind::bfloat) return {8, 7};
  if (type.kind == Kind::tf32) return {8, 10};
  if (type.element_bits() == 16) return {5, 10};
  return type.element_bits() == 32 ? Format{8, 23} : Format{11, 52};
}

double value_of(u64 bits, Format format) {
  switch (format.fraction_bits) {
    case 7: return bf16_value(static_cast<u16>(bits));
    case 10: return f16_value(static_cast<u16>(bits));
    case 23: return std::bit_cast<float>(static_cast<u32>(bits));
    default: return std::bit_cast<double>(bits);
  }
}

u64 round_to(Format format, bool is_negative, u64 magnitude, int exponent, Rounding rounding) {
  const u64 sign = is_negative ? format.sign() : 0;
  if (magnitude == 0) return sign;
  const int spare = std::countl_zero(magnitude);
  magnitude <<= spare;
  const int biased = exponent + 63 - spare + format.bias();
  const int dropped = 63 - format.fraction_bits + (biased < 1 ? 1 - biased : 0);
  u64 bits = dropped < 64 ? magnitude >> dropped : 0;
  const bool has_half = dropped <= 64 && (magnitude >> (dropped - 1) & 1) != 0;
  const bool has_rest = dropped > 64 || magnitude << (65 - dropped) != 0;
  bits += rounds_up(rounding, is_negative, (bits & 1) != 0, has_half, has_rest) ? 1 : 0;
  // The leading one, and any carry out of the fraction, add to the exponent.
  if (biased > 1) bits += static_cast<u64>(biased - 1) << format.fraction_bits;
  if (bits >= format.infinity()) {
    bits = format.infinity() - (rounds_up(rounding, is_negative, true, true, true) ? 0 : 1);
  }
  return sign | bits;
}

u64 round_to(Format format, double value, Rounding rounding) {
  if (std::isnan(value)) return format.nan();
  if (std::isinf(value)) return format.infinity() | (value < 0 ? format.sign() : 0);
  const auto bits = std::bit_cast<u64>(value);
  const int biased = static_cast<int>(bits >> 52 & 0x7FF);
  const u64 magnitude = (bits & ((u64{1} << 52) - 1)) | (biased != 0 ? u64{1} << 52 : 0);
  return round_to(format, std::signbit(value), magnitude, std::max(biased, 1) - 1075, rounding);
}

void flush_sources(Statement& s, Type type, std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    const Slot copy = s.temporary();
    flush(s, type, copy, s.source(i, type.bits));
    s.operands[i] = Operand::in_slot(copy, type.bits);
  }
}

void flush_result(Statement& s, Type type) {
  const Slot result = s.destination(0, type.bits);
  flush(s, type, result, result);
}

Slot widened_half(Statement& s, Slot half, Type type) {
  const Slot wide = s.temporary();
  if (type.kind == Kind::bfloat) {
    s.map([](u16 bits) { return bf16_value(bits); }, {wide, half});
  } else {
    s.map([](u16 bits) { return f16_value(bits); }, {wide, half});
  }
  return wide;
}

}  // namespace sim
