// Element-wise arithmetic, comparisons, logic and conversions.
#include <cmath>

#include "formulas/formulas.h"
#include "formulas/numbers/conversions.h"
#include "formulas/reductions.h"
#include "importers/common/elementwise.h"
#include "importers/onnx/rules.h"
#include "ir/narrow.h"

namespace brz::onnx {
namespace {

/// Before opset 7, `axis` said where the second operand's axes lie among the first's.
Value second_operand(const OnnxNode& node) {
  const Value b = node.input(1);
  if (node.opset() >= 7 || !node.has("axis")) return b;
  const int64_t rank = node.input(0).rank();
  return unsqueeze(b, axes_between(b.rank(), rank - node.axis(0, rank)));
}

/// Unlike the `binary` that formats share, it follows `axis`.
template <Op op>
Value binary(const OnnxNode& node) {
  return apply(op, node.input(0), second_operand(node));
}

template <Op op>
Value variadic(const OnnxNode& node) {
  Value result = node.input(0);
  for (const Value operand : node.inputs(1)) result = apply(op, result, operand);
  return result;
}

Value wide_sum(const OnnxNode& node) {
  Value sum = widen(node.input(0));
  for (const Value operand : node.inputs(1)) sum = sum + widen(operand);
  return sum;
}

Value variadic_sum(const OnnxNode& node) { return cast(wide_sum(node), node.input(0).dtype()); }

Value variadic_mean(const OnnxNode& node) {
  return cast(wide_sum(node) / node.input_count(), node.input(0).dtype());
}

/// Large floats are all even, so the sign comes from the exponent itself.
Value float_to_integer_power(const OnnxNode& node, Value base, Value exponent) {
  const Value rounded = cast(exponent, base.dtype());
  const Value result = pow(base, rounded);
  const Value was_odd =
      not_equal(exponent & 1, 0) & (abs(rounded) >= std::ldexp(2, fraction_bits(base.dtype())));
  if (node.try_decide(all_of(~was_odd)) == true) return result;
  const Value has_minus_sign = (base < 0) | (1 / base < 0);
  return select(was_odd & has_minus_sign, -result, result);
}

/// A whole power that fits the type is exact. The others are truncated, and saturate.
Value integer_to_float_power(Value base, Value exponent) {
  constexpr int kMostBits = 64;
  const DType dtype = base.dtype();
  const Value real = pow(cast(base, DType::f64), exponent);
  const double limit =
      std::ldexp(is_signed(dtype) ? 0.5 : 1, 8 * static_cast<int>(byte_width(dtype)));
  const Value is_exact = equal(floor(exponent), exponent) & (exponent >= 0) &
                         (exponent < kMostBits) & (abs(real) < limit);
  return select(is_exact, pow(base, cast(exponent, dtype)), cast(real, dtype));
}

Value power(const OnnxNode& node) {
  const Value base = node.input(0);
  const Value exponent = second_operand(node);
  const DType dtype = base.dtype();
  if (dtype == exponent.dtype()) return pow(base, exponent);
  if (is_float(dtype) && is_integer(exponent.dtype())) {
    return cast(float_to_integer_power(node, widen(base), exponent), dtype);
  }
  if (is_integer(dtype) && is_float(exponent.dtype())) {
    return integer_to_float_power(base, cast(exponent, DType::f64));
  }
  DType common = is_float(dtype) ? accumulator_dtype(dtype) : DType::i64;
  if (exponent.dtype() == DType::f64) common = DType::f64;
  return cast(pow(cast(base, common), cast(exponent, common)), dtype);
}

Value modulo(const OnnxNode& node) {
  return node.flag("fmod") ? binary<Op::rem>(node) : floor_mod(node.input(0), node.input(1));
}

Value bit_shift(const OnnxNode& node) {
  const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return left ? binary<Op::shl>(node) : binary<Op::shr>(node);
}

Value clip(const OnnxNode& node) {
  Value x = node.input(0);
  const bool has_defaults = node.opset() >= 6 && node.opset() < 11 && is_float(x.dtype());
  constexpr float kLargest = std::numeric_limits<float>::max();
  if (has_defaults || node.has("min")) x = maximum(x, node.real("min", -kLargest));
  if (has_defaults || node.has("max")) x = minimum(x, node.real("max", kLargest));
  if (node.has_input(1)) x = maximum(x, node.scalar_input(1));
  if (node.has_input(2)) x = minimum(x, node.scalar_input(2));
  return x;
}

Value is_infinite(const OnnxNode& node) {
  const Value x = decode_narrow(node.input(0));
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (positive && negative) return equal(abs(x), kInfinity);
  if (positive || negative) return equal(x, positive ? kInfinity : -kInfinity);
  return full(node.graph(), {DType::boolean, x.shape()}, 0);
}

Value convert_to(const OnnxNode& node, DType dtype) {
  Narrowing narrowing{.saturate = node.flag("saturate", true)};
  const std::string_view mode = node.choice("round_mode", {"up", "down", "nearest"});
  if (mode != "up") narrowing.rounding = mode == "down" ? Rounding::down : Rounding::nearest;
  return convert(node.input(0), dtype, narrowing);
}

Value reinterpret(const OnnxNode& node) {
  const auto stored = [](DType dtype) { return dtype == DType::boolean ? DType::u8 : dtype; };
  const Value x = node.input(0);
  if (significant_bits(x.dtype()) != significant_bits(node.dtype("to"))) {
    fail_invalid("{} and {} differ in width", x.dtype(), node.dtype("to"));
  }
  return cast(bitcast(cast(x, stored(x.dtype())), stored(node.dtype("to"))), node.dtype("to"));
}

Value where(const OnnxNode& node) { return select(node.input(0), node.input(1), node.input(2)); }

}  // namespace

Rules arithmetic_rules() {
  return {
      {"Abs", unary<Op::abs>},
      {"Add", binary<Op::add>},
      {"And", binary<Op::bit_and>},
      {"BitCast", reinterpret},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<Op::bit_and>},
      {"BitwiseNot", unary<Op::bit_not>},
      {"BitwiseOr", binary<Op::bit_or>},
      {"BitwiseXor", binary<Op::bit_xor>},
      {"Cast", [](const OnnxNode& node) { return convert_to(node, node.dtype("to")); }},
      {"CastLike", [](const OnnxNode& node) { return convert_to(node, node.input(1).dtype()); }},
      {"Ceil", rounding<Op::ceil>},
      {"Clip", clip},
      {"Div", binary<Op::div>},
      {"Equal", binary<Op::eq>},
      {"Floor", rounding<Op::floor>},
      {"Greater", binary<Op::gt>},
      {"GreaterOrEqual", binary<Op::ge>},
      {"IsInf", is_infinite},
      {"IsNaN", [](const OnnxNode& node) { return is_nan(decode_narrow(node.input(0))); }},
      {"Less", binary<Op::lt>},
      {"LessOrEqual", binary<Op::le>},
      {"Max", variadic<Op::max>},
      {"Mean", variadic_mean},
      {"Min", variadic<Op::min>},
      {"Mod", modulo},
      {"Mul", binary<Op::mul>},
      {"Neg", unary<Op::neg>},
      {"Not", unary<Op::bit_not>},
      {"Or", binary<Op::bit_or>},
      {"Pow", power},
      {"Reciprocal", [](const OnnxNode& node) { return 1 / node.input(0); }},
      {"Round", rounding<Op::round>},
      {"Sign", unary<Op::sign>},
      {"Sqrt", unary<Op::sqrt>},
      {"Sub", binary<Op::sub>},
      {"Sum", variadic_sum},
      {"Where", where},
      {"Xor", binary<Op::bit_xor>},
  };
}

}  // namespace brz::onnx
