// Correctly rounded arithmetic on f32, pairs of f32 and f64, done by the CPU.
#include <cfenv>

#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

// Emits operation(a, b, c), of which the first `arity` are real operands.
template <class F>
void arithmetic(Statement& s, Type type, std::size_t arity, F operation) {
  s.expect_operands(arity + 1);
  const Slot a = s.source(1, type.bits);
  const Slot b = arity > 1 ? s.source(2, type.bits) : a;
  const Slot c = arity > 2 ? s.source(3, type.bits) : a;
  const Slot result = s.destination(0, type.bits);
  if (type == f32_type) {
    s.map([=](float x, float y, float z) { return canonical(operation(x, y, z)); },
          {result, a, b, c});
  } else if (type == f64_type) {
    s.map([=](double x, double y, double z) { return operation(x, y, z); }, {result, a, b, c});
  } else {
    s.emit([=](Warp& warp, Mask lanes) {
      const Row<float> x = warp.row<float>(a);
      const Row<float> y = warp.row<float>(b);
      const Row<float> z = warp.row<float>(c);
      float halves[2 * warp_size];
      for (int i = 0; i < 2 * warp_size; ++i) halves[i] = canonical(operation(x[i], y[i], z[i]));
      u64 pairs[warp_size];
      std::memcpy(pairs, halves, sizeof pairs);
      warp.set(result, pairs, lanes);
    });
  }
}

// add.f32.f16 and the like take all but their last source as halves.
void widen_mixed_sources(Statement& s) {
  if (!s.peek_type()) return;
  const Type half = s.take_type();
  if (!half.is_half() || !(s.is("add") || s.is("sub") || s.is("fma"))) s.reject_as_unknown();
  s.require(100, 86);
  for (std::size_t i = 1; i + 1 < s.operands.size(); ++i) {
    s.operands[i] = Operand::in_slot(widened_half(s, s.source(i, 16), half), 32);
  }
}

void set_rounding(Statement& s, int mode) {
  s.emit([mode](Warp&, Mask) { std::fesetround(mode); });
}

void rounded(Statement& s, Type type) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const bool may_omit = s.is("add") || s.is("sub") || s.is("mul");
  const std::initializer_list<std::string_view> names = {".rn", ".rz", ".rm", ".rp"};
  const int rounding = may_omit ? s.accept_any(names) : s.expect_any(names);
  widen_mixed_sources(s);
  if (rounding > 0) set_rounding(s, modes[rounding]);
  if (s.is("fma") || s.is("mad")) {
    arithmetic(s, type, 3, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  } else if (s.is("add")) {
    arithmetic(s, type, 2, [](auto a, auto b, auto) { return a + b; });
  } else if (s.is("sub")) {
    arithmetic(s, type, 2, [](auto a, auto b, auto) { return a - b; });
  } else if (s.is("mul")) {
    arithmetic(s, type, 2, [](auto a, auto b, auto) { return a * b; });
  } else if (s.is("div")) {
    arithmetic(s, type, 2, [](auto a, auto b, auto) { return a / b; });
  } else if (s.is("rcp")) {
    arithmetic(s, type, 1, [](auto a, auto, auto) { return 1 / a; });
  } else {
    arithmetic(s, type, 1, [](auto a, auto, auto) { return std::sqrt(a); });
  }
  if (rounding > 0) set_rounding(s, FE_TONEAREST);
  if (type == f32_type && s.accept(".sat")) {
    const Slot result = s.destination(0, 32);
    s.map([](float value) { return saturated(value); }, {result, result});
  }
}

void choose_extreme(Statement& s, Type type) {
  const bool is_max = s.is("max");
  const bool keeps_nan = type == f32_type && s.accept(".NaN");
  if (keeps_nan) s.require(80, 70);
  if (s.operands.size() == 4 && type == f32_type) {
    s.require(100, 88);
    return s.map([=](float a, float b, float c) {
      return canonical(extreme(extreme(a, b, is_max, keeps_nan), c, is_max, keeps_nan));
    });
  }
  arithmetic(s, type, 2, [=](auto a, auto b, auto) { return extreme(a, b, is_max, keeps_nan); });
}

void change_sign(Statement& s, Type type) {
  const auto change = [&]<class T>(T) {
    if (s.is("neg")) return s.map([](T a) { return -a; });
    if (s.is("abs")) return s.map([](T a) { return std::fabs(a); });
    s.map([](T sign, T magnitude) { return std::copysign(magnitude, sign); });
  };
  type == f32_type ? change(float()) : change(double());
}

void classify(Statement& s, Type type) {
  const int test =
      s.expect_any({".finite", ".infinite", ".number", ".notanumber", ".normal", ".subnormal"});
  const auto holds = [test](int kind) {
    const bool answers[] = {
        kind != FP_INFINITE && kind != FP_NAN, kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN,
        kind == FP_NORMAL || kind == FP_ZERO,  kind == FP_SUBNORMAL};
    return answers[test];
  };
  if (type == f32_type) return s.map([=](float a) { return holds(std::fpclassify(a)); });
  s.map([=](double a) { return holds(std::fpclassify(a)); });
}

}  // namespace

bool decode_float(Statement& s) {
  static constexpr std::pair<std::string_view, void (*)(Statement&, Type)> decoders[] = {
      {"fma", rounded},        {"add", rounded},     {"sub", rounded},
      {"mul", rounded},        {"mad", rounded},     {"div", rounded},
      {"rcp", rounded},        {"sqrt", rounded},    {"min", choose_extreme},
      {"neg", change_sign},    {"abs", change_sign}, {"copysign", change_sign},
      {"max", choose_extreme}, {"testp", classify}};
  for (const auto& [opcode, decoder] : decoders) {
    if (!s.is(opcode)) continue;
    const Type type = s.take_type();
    if (type.is_pair) {
      if (!(s.is("fma") || s.is("add") || s.is("sub") || s.is("mul"))) return false;
      s.require(100, 86);
    }
    const bool flushes = type != f64_type && s.accept(".ftz");
    if (flushes) flush_sources(s, type, 1, s.operands.size());
    decoder(s, type);
    if (flushes) flush_result(s, type);
    return true;
  }
  return false;
}

}  // namespace sim
