// Integer arithmetic.
#include <algorithm>
#include <limits>

#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

template <class T>
using Doubled = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, s32, std::conditional_t<sizeof(T) == 4, s64, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, __uint128_t>>>;

// PTX does not say what these divisions give, so give what no caller would want.
template <class T>
constexpr T unspecified = static_cast<T>(0x5A5A5A5A5A5A5A5A);

template <class T>
bool has_quotient(T a, T b) {
  return b != 0 && !(std::is_signed_v<T> && a == std::numeric_limits<T>::min() && b == T(-1));
}

// result = a + b or a - b, for add.cc, addc, subc and the like.
void add_with_carry(Statement& s, Type type, Slot a, Slot b, bool subtracts) {
  const bool reads_carry = s.opcode.ends_with('c');
  const Slot carry_in = reads_carry ? s.carry() : s.constant(1, 0);
  const Slot sum = s.temporary();
  const bool writes_carry = s.accept(".cc");
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([=](T x, T y, bool c) -> T { return subtracts ? x - y - c : x + y + c; },
          {sum, a, b, carry_in});
    if (!writes_carry) return;
    s.map([=](T x, T y, T r,
              bool c) { return subtracts ? x < y || (c && x == y) : r < x || (c && r == x); },
          {s.carry(), a, b, sum, carry_in});
  });
  s.copy(s.destination(0, type.bits), sum, type.bits);
}

void pairwise(Statement& s, Type type) {
  s.require(90, 80);
  const bool adds = s.is("add");
  const bool is_max = s.is("max");
  const int floor = !adds && s.accept(".relu") ? 0 : std::numeric_limits<int>::min();
  s.map([=](u32 a, u32 b) {
    const auto half = [&](int shift) {
      const int x = type.is_signed() ? static_cast<s16>(a >> shift) : static_cast<u16>(a >> shift);
      const int y = type.is_signed() ? static_cast<s16>(b >> shift) : static_cast<u16>(b >> shift);
      const int chosen = std::max(is_max ? std::max(x, y) : std::min(x, y), floor);
      return u32{static_cast<u16>(adds ? x + y : chosen)} << shift;
    };
    return half(0) | half(16);
  });
}

void add_or_subtract(Statement& s, Type type) {
  const bool subtracts = s.opcode.starts_with("sub");
  if (type.is_pair && s.is("add")) return pairwise(s, type);
  if (s.has(".cc") || s.opcode.ends_with('c')) {
    s.expect_operands(3);
    return add_with_carry(s, type, s.source(1, type.bits), s.source(2, type.bits), subtracts);
  }
  if (type.is_signed() && type.bits == 32 && s.accept(".sat")) {
    return s.map([=](s32 a, s32 b) {
      return static_cast<s32>(
          std::clamp<s64>(subtracts ? s64{a} - b : s64{a} + b, INT32_MIN, INT32_MAX));
    });
  }
  with_unsigned(s, type, [&]<class T>(T) {
    if (subtracts) return s.map([](T a, T b) -> T { return a - b; });
    s.map([](T a, T b) -> T { return a + b; });
  });
}

void multiply(Statement& s, Type type) {
  enum Part : u8 { low, high, wide };
  const int part = s.expect_any({".lo", ".hi", ".wide"});
  const bool adds = s.opcode.starts_with("mad");
  const bool has_carry = adds && (s.has(".cc") || s.is("madc"));
  const int bits = part == wide ? 2 * type.bits : type.bits;
  if (bits > 64) s.reject_as_unknown();
  s.expect_operands(adds ? 4 : 3);
  const Slot a = s.source(1, type.bits);
  const Slot b = s.source(2, type.bits);
  const Slot addend = adds ? s.source(3, bits) : s.constant(bits, 0);
  const std::array slots = {has_carry ? s.temporary() : s.destination(0, bits), a, b,
                            has_carry ? s.constant(bits, 0) : addend};
  if (part == low) {
    with_unsigned(s, type,
                  [&]<class T>(T) { s.map([](T x, T y, T z) -> T { return x * y + z; }, slots); });
  } else {
    with_integer(s, type, [&]<class T>(T) {
      using D = Doubled<T>;
      if (part == high) {
        s.map([](T x, T y, T z) -> T { return static_cast<T>(D{x} * y >> bits_of<T>) + z; }, slots);
      } else if constexpr (sizeof(T) < 8) {
        s.map([](T x, T y, D z) -> D { return D{x} * y + z; }, slots);
      }
    });
  }
  if (has_carry) add_with_carry(s, type, slots[0], addend, false);
}

void multiply_24_bits(Statement& s, Type type) {
  const int shift = s.expect_any({".lo", ".hi"}) * 16;
  if (s.is("mul24")) s.operands.push_back({.kind = Operand::number});
  s.map([=](u32 a, u32 b, u32 c) {
    const auto low = [&](u32 x) {
      return type.is_signed() ? s64{static_cast<s32>(x << 8) >> 8} : s64{x & 0xFFFFFF};
    };
    return static_cast<u32>(low(a) * low(b) >> shift) + c;
  });
}

void dot_product(Statement& s, Type first) {
  s.require(61, 50);
  const Type second = s.take_type();
  const int count = s.is("dp4a") ? 4 : 2;
  const int skipped = count == 2 ? 2 * s.expect_any({".lo", ".hi"}) : 0;
  s.map([=](u32 a, u32 b, u32 sum) {
    const auto field = [](u32 word, int index, int bits, Type type) {
      const u32 raised = word << (32 - (index + 1) * bits);
      return type.is_signed() ? static_cast<s32>(raised) >> (32 - bits) : raised >> (32 - bits);
    };
    for (int i = 0; i < count; ++i)
      sum += field(a, i, 32 / count, first) * field(b, i + skipped, 8, second);
    return sum;
  });
}

void divide(Statement& s, Type type) {
  with_integer(s, type, [&]<class T>(T) {
    if (s.is("div"))
      return s.map([](T a, T b) -> T { return has_quotient(a, b) ? a / b : unspecified<T>; });
    s.map([](T a, T b) -> T { return has_quotient(a, b) ? a % b : unspecified<T>; });
  });
}

void choose_extreme(Statement& s, Type type) {
  if (type.is_pair) return pairwise(s, type);
  const bool is_max = s.is("max");
  if (type.is_signed() && type.bits == 32 && s.accept(".relu")) {
    s.require(90, 80);
    return s.map([=](s32 a, s32 b) { return std::max((a < b) == is_max ? b : a, 0); });
  }
  with_integer(s, type, [&]<class T>(T) {
    s.map([=](T a, T b) -> T { return (a < b) == is_max ? b : a; });
  });
}

void change_sign(Statement& s, Type type) {
  if (!type.is_signed()) s.reject_as_unknown();
  const bool always = s.is("neg");
  with_unsigned(s, type, [&]<class U>(U) {
    using T = std::make_signed_t<U>;
    s.map([=](T a) -> T { return always || a < 0 ? -a : a; });
  });
}

void sum_absolute_difference(Statement& s, Type type) {
  with_integer(s, type, [&]<class T>(T) {
    s.map([](T a, T b, T c) -> T { return c + (a < b ? b - a : a - b); });
  });
}

}  // namespace

bool decode_integer(Statement& s) {
  static constexpr std::pair<std::string_view, void (*)(Statement&, Type)> decoders[] = {
      {"add", add_or_subtract},
      {"sub", add_or_subtract},
      {"addc", add_or_subtract},
      {"subc", add_or_subtract},
      {"mul", multiply},
      {"mad", multiply},
      {"madc", multiply},
      {"mul24", multiply_24_bits},
      {"mad24", multiply_24_bits},
      {"div", divide},
      {"rem", divide},
      {"min", choose_extreme},
      {"max", choose_extreme},
      {"neg", change_sign},
      {"abs", change_sign},
      {"dp4a", dot_product},
      {"dp2a", dot_product},
      {"sad", sum_absolute_difference}};
  for (const auto& [opcode, decoder] : decoders) {
    if (!s.is(opcode)) continue;
    const Type type = s.take_type();
    if (type.kind == Kind::untyped) s.reject_as_unknown();
    decoder(s, type);
    return true;
  }
  return false;
}

}  // namespace sim
