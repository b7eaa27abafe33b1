// Arithmetic on f16 and bf16, single or in pairs: done in f64, then rounded once.
#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

// An inexact sum gets an odd last bit, so that rounding it again gives what rounding once would.
double sum_rounded_to_odd(double a, double b) {
  const double sum = a + b;
  const double b_in_sum = sum - a;
  const double lost = (a - (sum - b_in_sum)) + (b - b_in_sum);
  if (!std::isfinite(sum) || lost == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, lost > 0 ? INFINITY : -INFINITY);
}

struct HalfOperation {
  std::string_view opcode;
  std::size_t arity;
  double (*compute)(double a, double b, double c, bool keeps_nan);
  Target for_f16;
  Target for_bf16;
};

constexpr HalfOperation operations[] = {
    {"add",
     2,
     [](double a, double b, double, bool) { return sum_rounded_to_odd(a, b); },
     {53, 42},
     {90, 78}},
    {"sub",
     2,
     [](double a, double b, double, bool) { return sum_rounded_to_odd(a, -b); },
     {53, 42},
     {90, 78}},
    {"mul", 2, [](double a, double b, double, bool) { return a * b; }, {53, 42}, {90, 78}},
    {"fma",
     3,
     [](double a, double b, double c, bool) { return sum_rounded_to_odd(a * b, c); },
     {53, 42},
     {80, 70}},
    {"neg", 1, [](double a, double, double, bool) { return -a; }, {53, 60}, {80, 70}},
    {"abs", 1, [](double a, double, double, bool) { return std::fabs(a); }, {53, 65}, {80, 70}},
    {"min",
     2,
     [](double a, double b, double, bool nan) { return extreme(a, b, false, nan); },
     {80, 70},
     {80, 70}},
    {"max",
     2,
     [](double a, double b, double, bool nan) { return extreme(a, b, true, nan); },
     {80, 70},
     {80, 70}},
    {"ex2", 1, [](double a, double, double, bool) { return std::exp2(a); }, {75, 70}, {90, 78}},
    {"tanh", 1, [](double a, double, double, bool) { return std::tanh(a); }, {75, 70}, {90, 78}},
};

void emit_operation(Statement& s, Type type, const HalfOperation& operation) {
  const bool keeps_nan = (s.is("min") || s.is("max")) && s.accept(".NaN");
  const bool saturates = type.kind == Kind::ieee && s.accept(".sat");
  const bool rectifies = s.is("fma") && s.accept(".relu");
  if (rectifies) s.require(80, 70);
  // Cutting off stays within the error of the approximate forms, and is not the nearest value.
  const bool is_approximate = s.is("ex2") || s.is("tanh");
  if (is_approximate) s.expect(".approx");
  const Rounding rounding = is_approximate ? Rounding::toward_zero : Rounding::nearest_even;
  if (!s.accept(".rn") && s.is("fma")) s.expect(".rn");

  const Slot a = s.source(1, type.bits);
  const Slot b = operation.arity > 1 ? s.source(2, type.bits) : a;
  const Slot c = operation.arity > 2 ? s.source(3, type.bits) : a;
  s.map(
      [=, format = format_of(type), compute = operation.compute](u32 x, u32 y, u32 z) {
        u32 result = 0;
        for (int shift = 0; shift < type.bits; shift += 16) {
          double value = compute(value_of(x >> shift, format), value_of(y >> shift, format),
                                 value_of(z >> shift, format), keeps_nan);
          if (saturates) value = saturated(value);
          if (rectifies && value <= 0) value = 0;
          result |= static_cast<u32>(round_to(format, value, rounding)) << shift;
        }
        return result;
      },
      {s.destination(0, type.bits), a, b, c});
}

}  // namespace

bool decode_half(Statement& s) {
  for (const HalfOperation& operation : operations) {
    if (!s.is(operation.opcode)) continue;
    const Type type = s.take_type();
    const Target needed = type.kind == Kind::bfloat ? operation.for_bf16 : operation.for_f16;
    s.require(needed.sm, needed.isa);
    s.expect_operands(operation.arity + 1);
    const bool flushes = s.accept(".ftz");
    if (flushes) flush_sources(s, type, 1, s.operands.size());
    emit_operation(s, type, operation);
    if (flushes) flush_result(s, type);
    return true;
  }
  return false;
}

}  // namespace sim
