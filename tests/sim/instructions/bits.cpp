// Logic, shifts and bit fields.
#include <algorithm>

#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

u64 low_bits(u32 count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

template <class F>
void bitwise(Statement& s, Type type, F combine) {
  s.expect_operands(3);
  const Slot a = s.source(1, type.bits);
  const Slot b = s.source(2, type.bits);
  const Slot result = s.destination(0, type.bits);
  if (type.bits == 1) {
    s.emit([=](Warp& warp, Mask lanes) {
      warp.set_predicate(result, combine(warp.predicate(a), warp.predicate(b)), lanes);
    });
  } else if (type.bits == 64) {
    s.map([=](u64 x, u64 y) { return combine(x, y); }, {result, a, b});
  } else {
    s.map([=](u32 x, u32 y) { return combine(x, y); }, {result, a, b});
  }
}

void logic(Statement& s, Type type) {
  if (type.kind != Kind::untyped && type.kind != Kind::predicate) s.reject_as_unknown();
  if (s.is("and")) return bitwise(s, type, [](auto a, auto b) { return a & b; });
  if (s.is("or")) return bitwise(s, type, [](auto a, auto b) { return a | b; });
  if (s.is("not")) s.operands.push_back({.kind = Operand::number, .literal = {.bits = ~u64{0}}});
  bitwise(s, type, [](auto a, auto b) { return a ^ b; });
}

void logical_not(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) { s.map([](T a) -> T { return a == 0; }); });
}

void truth_table(Statement& s, Type /*unused*/) {
  s.map([](u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (u32 row = 0; row < 8; ++row) {
      const u32 matches =
          ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
      result |= (table >> row & 1) != 0 ? matches : 0;
    }
    return result;
  });
}

void shift_left(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([](T a, u32 count) -> T { return count < bits_of<T> ? a << count : 0; });
  });
}

void shift_right(Statement& s, Type type) {
  with_integer(s, type, [&]<class T>(T) {
    s.map([](T a, u32 count) -> T {
      if constexpr (std::is_signed_v<T>) return a >> std::min<u32>(count, bits_of<T> - 1);
      return count < bits_of<T> ? a >> count : 0;
    });
  });
}

void funnel_shift(Statement& s, Type /*unused*/) {
  const bool is_left = s.expect_any({".r", ".l"}) == 1;
  const bool clamps = s.expect_any({".wrap", ".clamp"}) == 1;
  s.map([=](u32 low, u32 high, u32 amount) {
    const u32 count = clamps ? std::min(amount, 32U) : amount & 31;
    return static_cast<u32>((u64{high} << 32 | low) >> (is_left ? 32 - count : count));
  });
}

void count_bits(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) {
    if (s.is("popc")) return s.map([](T a) -> u32 { return std::popcount(a); });
    s.map([](T a) -> u32 { return std::countl_zero(a); });
  });
}

void find_highest_bit(Statement& s, Type type) {
  const bool gives_shift = s.accept(".shiftamt");
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([=](T a) -> u32 {
      const T bits = type.is_signed() && a >> (bits_of<T> - 1) != 0 ? ~a : a;
      if (bits == 0) return ~u32{0};
      return gives_shift ? std::countl_zero(bits) : std::bit_width(bits) - 1;
    });
  });
}

void reverse_bits(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([](T a) {
      T reversed = 0;
      for (; a != 0; a &= a - 1) reversed |= T{1} << (bits_of<T> - 1 - std::countr_zero(a));
      return reversed;
    });
  });
}

void extract_field(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([=](T a, u32 start, u32 length) -> T {
      constexpr u32 width = bits_of<T>;
      start &= 0xFF;
      length &= 0xFF;
      if (length == 0) return 0;
      const bool fills =
          type.is_signed() && (a >> std::min(start + length - 1, width - 1) & 1) != 0;
      if (start >= width) return fills ? ~T{0} : 0;
      const u64 field = low_bits(std::min(length, width - start));
      return (a >> start & field) | (fills ? ~field : 0);
    });
  });
}

void insert_field(Statement& s, Type type) {
  with_unsigned(s, type, [&]<class T>(T) {
    s.map([](T a, T into, u32 start, u32 length) -> T {
      start &= 0xFF;
      if (start >= bits_of<T>) return into;
      const u64 field = low_bits(length & 0xFF) << start;
      return (into & ~field) | (u64{a} << start & field);
    });
  });
}

void extend_field(Statement& s, Type type) {
  s.require(70, 76);
  const bool clamps = s.expect_any({".wrap", ".clamp"}) == 1;
  s.map([=](u32 a, u32 amount) -> u32 {
    const u32 length = clamps ? std::min(amount, 32U) : amount & 31;
    const bool fills = type.is_signed() && length != 0 && (a >> (length - 1) & 1) != 0;
    return fills ? a | ~low_bits(length) : a & low_bits(length);
  });
}

void make_mask(Statement& s, Type /*unused*/) {
  s.require(70, 76);
  const bool clamps = s.expect_any({".wrap", ".clamp"}) == 1;
  s.map([=](u32 start, u32 length) -> u32 {
    const auto limited = [&](u32 amount) { return clamps ? std::min(amount, 32U) : amount & 31; };
    return low_bits(limited(length)) << limited(start);
  });
}

void permute_bytes(Statement& s, Type /*unused*/) {
  // What the two low bits of the selector mean in each named mode.
  static constexpr u16 selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  const int mode = s.accept_any({".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"});
  s.map([=](u32 a, u32 b, u32 c) {
    const u32 selector = mode < 0 ? c : selectors[mode][c & 3];
    u32 result = 0;
    for (int i = 0; i < 4; ++i) {
      const u32 choice = selector >> 4 * i;
      const u32 byte = ((choice & 4) != 0 ? b : a) >> 8 * (choice & 3) & 0xFF;
      result |= ((choice & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * i;
    }
    return result;
  });
}

}  // namespace

bool decode_bits(Statement& s) {
  static constexpr std::pair<std::string_view, void (*)(Statement&, Type)> decoders[] = {
      {"and", logic},          {"or", logic},          {"xor", logic},
      {"not", logic},          {"cnot", logical_not},  {"lop3", truth_table},
      {"shl", shift_left},     {"shr", shift_right},   {"shf", funnel_shift},
      {"popc", count_bits},    {"clz", count_bits},    {"bfind", find_highest_bit},
      {"brev", reverse_bits},  {"bfe", extract_field}, {"bfi", insert_field},
      {"szext", extend_field}, {"bmsk", make_mask},    {"prmt", permute_bytes}};
  for (const auto& [opcode, decoder] : decoders) {
    if (!s.is(opcode)) continue;
    decoder(s, s.take_type());
    return true;
  }
  return false;
}

}  // namespace sim
