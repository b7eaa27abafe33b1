// cvt. Apart from a few frequent forms, values pass through 64 bits and are rounded in software.
#include <algorithm>

#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

u64 extended(u64 bits, Type type) {
  const int spare = 64 - type.bits;
  if (type.is_signed()) return static_cast<u64>(static_cast<s64>(bits << spare) >> spare);
  return bits << spare >> spare;
}

u64 highest(Type type) { return ~u64{0} >> (64 - type.bits + (type.is_signed() ? 1 : 0)); }
s64 lowest(Type type) { return type.is_signed() ? ~static_cast<s64>(highest(type)) : 0; }

double to_integral(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::toward_zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

struct Conversion {
  Type to;
  Type from;
  Format to_format;
  Format from_format;
  Rounding rounding = Rounding::nearest_even;
  bool rounds_to_integral = false;
  bool flushes = false;
  bool saturates = false;
  bool stays_finite = false;
  bool rectifies = false;

  u64 operator()(u64 bits) const {
    if (!from.is_float()) return from_integer(extended(bits, from));
    double value =
        value_of(flushes && from == f32_type ? from_format.flushed(bits) : bits, from_format);
    if (rounds_to_integral) value = to_integral(value, rounding);
    return to.is_float() ? to_float(value) : to_integer(value);
  }

  u64 from_integer(u64 bits) const {
    const bool is_negative = from.is_signed() && static_cast<s64>(bits) < 0;
    if (to.is_float()) {
      if (saturates) return to_float(is_negative || bits == 0 ? 0 : 1);
      return round_to(to_format, is_negative, is_negative ? -bits : bits, 0, rounding);
    }
    if (!saturates) return extended(bits, to);
    return is_negative ? std::max(static_cast<s64>(bits), lowest(to)) : std::min(bits, highest(to));
  }

  u64 to_integer(double value) const {
    if (std::isnan(value)) {
      return from == f64_type || to.bits == 64 ? extended(u64{1} << (to.bits - 1), to) : 0;
    }
    if (value >= static_cast<double>(highest(to))) return highest(to);
    if (value <= static_cast<double>(lowest(to))) return lowest(to);
    return value < 0 ? static_cast<s64>(value) : static_cast<u64>(value);
  }

  u64 to_float(double value) const {
    if (saturates) value = saturated(value);
    if (rectifies && value <= 0) value = 0;
    u64 bits = round_to(to_format, value, rounding);
    if (stays_finite && (bits & ~to_format.sign()) == to_format.infinity()) --bits;
    if (flushes && to == f32_type) bits = to_format.flushed(bits);
    return to.kind == Kind::tf32 ? bits << tf32_padding : bits;
  }
};

void check_target(const Statement& s, const Conversion& c) {
  if (c.to.kind == Kind::tf32) {
    c.rounding == Rounding::nearest_away ? s.require(80, 70) : s.require(90, 78);
  }
  if (c.to.kind == Kind::bfloat) c.from == f32_type ? s.require(80, 70) : s.require(90, 78);
  if (c.from.kind == Kind::bfloat)
    c.to == f32_type && !c.flushes ? s.require(80, 71) : s.require(90, 78);
  if (c.to.is_pair || c.rectifies) s.require(80, 70);
  if (c.stays_finite) s.require(80, 81);
}

Conversion take_conversion(Statement& s) {
  Conversion c = {s.take_type(), s.take_type()};
  const auto is_number = [](Type t) {
    return t.kind != Kind::untyped && t.kind != Kind::predicate;
  };
  if (!is_number(c.to) || !is_number(c.from) || c.from.is_pair || c.from.kind == Kind::tf32 ||
      (c.to.is_pair && !c.to.is_half()) ||
      ((c.to.is_pair || c.to.kind == Kind::tf32) && c.from != f32_type)) {
    s.reject_as_unknown();
  }
  c.to_format = format_of(c.to);
  c.from_format = format_of(c.from);
  const std::initializer_list<std::string_view> integral = {".rni", ".rzi", ".rmi", ".rpi"};
  const std::initializer_list<std::string_view> floating = {".rn", ".rz", ".rm", ".rp", ".rna"};
  int rounding = -1;
  if (c.from.is_float() && (!c.to.is_float() || c.to == c.from)) {
    rounding = c.to == c.from ? s.accept_any(integral) : s.expect_any(integral);
    c.rounds_to_integral = rounding >= 0;
  } else if (c.to.is_float()) {
    const bool may_omit = c.from.is_half() || (c.from == f32_type && c.to == f64_type);
    rounding = may_omit ? s.accept_any(floating) : s.expect_any(floating);
  }
  c.rounding = static_cast<Rounding>(std::max(rounding, 0));
  c.flushes = s.accept(".ftz");
  c.saturates = s.accept(".sat");
  c.stays_finite = s.accept(".satfinite");
  c.rectifies = s.accept(".relu");
  check_target(s, c);
  return c;
}

template <class F>
void map_cells(Statement& s, const Conversion& c, Slot to, Slot from, F convert) {
  const auto map = [&]<class To, class From>(To, From) {
    s.map([=](From bits) { return static_cast<To>(convert(bits)); }, {to, from});
  };
  if (c.to.bits == 64) return c.from.bits == 64 ? map(u64(), u64()) : map(u64(), u32());
  c.from.bits == 64 ? map(u32(), u64()) : map(u32(), u32());
}

bool emit_frequent_form(Statement& s, const Conversion& c, Slot to, Slot from) {
  if (c.flushes || c.saturates || c.stays_finite || c.rectifies) return false;
  const bool is_nearest = c.rounding == Rounding::nearest_even;
  if (!c.to.is_float() && !c.from.is_float()) {
    map_cells(s, c, to, from, [first = c.from, second = c.to](u64 bits) {
      return extended(extended(bits, first), second);
    });
  } else if (c.to == f32_type && c.from.is_half()) {
    s.copy(to, widened_half(s, from, c.from), 32);
  } else if (c.to.is_half() && c.from == f32_type && is_nearest) {
    c.to.kind == Kind::bfloat ? s.map([](float value) { return nearest_bf16(value); }, {to, from})
                              : s.map([](float value) { return nearest_f16(value); }, {to, from});
  } else if (c.to.kind == Kind::tf32 && c.rounding == Rounding::nearest_away) {
    s.map(
        [](float value) {
          const u32 rounded = std::bit_cast<u32>(value) + (1U << (tf32_padding - 1));
          return (std::isnan(value) ? 0x7FFFFFFF : rounded) >> tf32_padding << tf32_padding;
        },
        {to, from});
  } else if (c.to == f32_type && c.from == Type{Kind::signed_integer, 32} && is_nearest) {
    s.map([](s32 value) { return static_cast<float>(value); }, {to, from});
  } else if (c.to == f32_type && c.from == f32_type && c.rounds_to_integral && is_nearest) {
    s.map([](float value) { return canonical(std::nearbyint(value)); }, {to, from});
  } else {
    return false;
  }
  return true;
}

void convert(Statement& s, const Conversion& c, Slot to, const Operand& source) {
  const Slot from = s.loose_source(source, c.from.bits);
  if (!emit_frequent_form(s, c, to, from)) map_cells(s, c, to, from, c);
}

}  // namespace

bool decode_conversion(Statement& s) {
  if (!s.is("cvt")) return false;
  const Conversion conversion = take_conversion(s);
  s.expect_operands(conversion.to.is_pair ? 3 : 2);
  if (conversion.to.is_pair) {
    const Slot upper = s.temporary();
    const Slot lower = s.temporary();
    convert(s, conversion, upper, s.operand(1));
    convert(s, conversion, lower, s.operand(2));
    s.map([](u32 high, u32 low) { return high << 16 | low; }, {s.destination(0, 32), upper, lower});
  } else {
    const Slot result = s.loose_destination(s.operand(0), conversion.to.bits);
    convert(s, conversion, result, s.operand(1));
    s.widen(s.operand(0), result, conversion.to);
  }
  return true;
}

}  // namespace sim
