// Comparing and selecting.
#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : u8 { less = 1, equal = 2, greater = 4, unordered = 8 };

u32 take_comparison(Statement& s, Type type) {
  constexpr u32 ordered[] = {equal, less | greater, less, less | equal, greater, greater | equal};
  if (const int i = s.accept_any({".eq", ".ne", ".lt", ".le", ".gt", ".ge"}); i >= 0) {
    if (type.kind == Kind::untyped && i > 1) s.reject({"orders bits that have no type"});
    return ordered[i];
  }
  if (!type.is_float()) return ordered[2 + s.expect_any({".lo", ".ls", ".hi", ".hs"})];
  if (s.accept(".num")) return less | equal | greater;
  if (s.accept(".nan")) return unordered;
  return ordered[s.expect_any({".equ", ".neu", ".ltu", ".leu", ".gtu", ".geu"})] | unordered;
}

template <class T>
void compare(Statement& s, u32 outcomes, Slot result, Slot a, Slot b) {
  s.map(
      [outcomes](T x, T y) {
        const u32 unless_ordered = x == y ? equal : unordered;
        const u32 unless_less = x > y ? u32{greater} : unless_ordered;
        return ((x < y ? u32{less} : unless_less) & outcomes) != 0;
      },
      {result, a, b});
}

// Sets `result` to how element `element` of operands 1 and 2 compares.
void compare_element(Statement& s, Type type, u32 outcomes, int element, Slot result) {
  Slot sources[] = {s.source(1, type.bits), s.source(2, type.bits)};
  if (type.is_half()) {
    for (Slot& source : sources) {
      if (element == 1) {
        const Slot upper = s.temporary();
        s.map([](u32 pair) { return pair >> 16; }, {upper, source});
        source = upper;
      }
      source = widened_half(s, source, type);
    }
  }
  const auto emit = [&]<class T>(T) { compare<T>(s, outcomes, result, sources[0], sources[1]); };
  if (type == f64_type) return emit(double());
  if (type == f32_type || type.is_half()) return emit(float());
  with_integer(s, type, emit);
}

// Applies any .and, .or or .xor with the last operand.
void combine(Statement& s, int operation, Slot predicate) {
  if (operation < 0) return;
  s.emit([=, other = s.source(3, 1)](Warp& warp, Mask lanes) {
    const Mask a = warp.predicate(predicate);
    const Mask b = warp.predicate(other);
    const Mask results[] = {a & b, a | b, a ^ b};
    warp.set_predicate(predicate, results[operation], lanes);
  });
}

// The two predicates of setp: one for each element of a pair, or else the result and its opposite.
std::array<Slot, 2> evaluate(Statement& s, Type type, bool needs_second) {
  if (type.kind == Kind::bfloat) s.require(90, 78);
  const u32 outcomes = take_comparison(s, type);
  const int operation = s.accept_any({".and", ".or", ".xor"});
  s.expect_operands(operation < 0 ? 3 : 4);
  if (type.is_float() && s.accept(".ftz")) flush_sources(s, type, 1, 3);
  const std::array results = {s.temporary(), s.temporary()};
  compare_element(s, type, outcomes, 0, results[0]);
  combine(s, operation, results[0]);
  if (needs_second) {
    compare_element(s, type, type.is_pair ? outcomes : ~outcomes, type.is_pair ? 1 : 0, results[1]);
    combine(s, operation, results[1]);
  }
  return results;
}

void set_predicate(Statement& s) {
  const bool has_two = s.operand(0).kind == Operand::pair;
  const auto results = evaluate(s, s.take_type(), has_two);
  if (!has_two) return s.copy(s.destination(0, 1), results[0], 1);
  for (int i = 0; i < 2; ++i) s.copy(s.destination(s.operand(0).parts[i], 1), results[i], 1);
}

void set_value(Statement& s) {
  const Type to = s.take_type();
  const Type from = s.take_type();
  if (to.bits > 32) s.reject_as_unknown();
  const auto results = evaluate(s, from, from.is_pair);
  const u32 all_ones = from.is_pair ? 0xFFFF : ~u32{0};
  const auto truth = static_cast<u32>(to.is_float() ? round_to(format_of(to), 1.0) : all_ones);
  s.map([truth](bool low, bool high) { return (low ? truth : 0) | (high ? truth << 16 : 0); },
        {s.destination(0, to.bits), results[0], from.is_pair ? results[1] : s.constant(1, 0)});
}

void select(Statement& s, int bits, Slot condition) {
  s.expect_operands(4);
  const std::array slots = {s.destination(0, bits), s.source(1, bits), s.source(2, bits),
                            condition};
  if (bits == 64) return s.map([](u64 a, u64 b, bool first) { return first ? a : b; }, slots);
  if (bits < 16) s.reject_as_unknown();
  s.map([](u32 a, u32 b, bool first) { return first ? a : b; }, slots);
}

void select_by_sign(Statement& s) {
  const int bits = s.take_type().bits;
  const bool is_float = s.expect_any({".s32", ".f32"}) == 1;
  if (is_float && s.accept(".ftz")) flush_sources(s, f32_type, 3, 4);
  const Slot condition = s.temporary();
  const auto test = is_float ? compare<float> : compare<s32>;
  test(s, greater | equal, condition, s.source(3, 32), s.constant(32, 0));
  select(s, bits, condition);
}

}  // namespace

bool decode_comparison(Statement& s) {
  if (s.is("setp")) {
    set_predicate(s);
  } else if (s.is("selp")) {
    select(s, s.take_type().bits, s.source(3, 1));
  } else if (s.is("set")) {
    set_value(s);
  } else if (s.is("slct")) {
    select_by_sign(s);
  } else {
    return false;
  }
  return true;
}

}  // namespace sim
