// Element-wise arithmetic, comparisons and logic.
#include "formulas/numbers/elementary.h"
#include "formulas/reductions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

template <Op op>
Value unary(const AtenNode& node) {
  return apply(op, node.operand(0));
}

template <Op op>
Value binary(const AtenNode& node) {
  return apply(op, node.operand(0), node.operand(1));
}

template <Op op>
Value rounding(const AtenNode& node) {
  return is_float(node.dtype()) ? unary<op>(node) : node.input(0);
}

Value round_to_decimals(const AtenNode& node) {
  const double decimals = node.real("decimals");
  const double unit = std::pow(10, std::abs(decimals));
  const Value x = node.operand(0);
  return decimals < 0 ? apply(Op::round, x / unit) * unit : apply(Op::round, x * unit) / unit;
}

Value times_alpha(const AtenNode& node, Value x) {
  return node.has("alpha") && node.known_real("alpha") != 1 ? x * node.operand("alpha") : x;
}

template <Op op>
Value sum(const AtenNode& node) {
  return apply(op, node.operand(0), times_alpha(node, node.operand(1)));
}

Value divisor(const AtenNode& node) {
  const Value b = node.operand(1);
  if (!is_float(b.dtype()) && node.known_real(1).value_or(0) == 0)
    check_all(not_equal(b, 0) | equal(size_value(node.graph(), element_count(node.shape())), 0),
              "an integer is divided by zero");
  return b;
}

/// As in Python, where `1 // 0.1` is 9.
Value floored_quotient(const AtenNode& node) {
  const Value a = node.operand(0);
  const Value b = divisor(node);
  if (!is_float(a.dtype())) return floor_divide(a, b);
  const Value rest = apply(Op::rem, a, b);
  const Value quotient =
      (a - rest) / b - cast(not_equal(rest, 0) & not_equal(rest < 0, b < 0), a.dtype());
  const Value whole = floor(quotient) + cast(quotient - floor(quotient) > 0.5, a.dtype());
  return select(equal(b, 0), a / b, select(equal(quotient, 0), with_sign_of(a / b, whole), whole));
}

Value divide(const AtenNode& node) {
  if (node.text("rounding_mode") == "floor") return floored_quotient(node);
  const Value quotient = node.operand(0) / divisor(node);
  return node.has("rounding_mode") && is_float(node.dtype()) ? truncated(quotient) : quotient;
}

Value power(const AtenNode& node) {
  const Value x = node.operand(0);
  const double exponent = node.known_real(1).value_or(0);
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 0.5) return sqrt(x);
  if (exponent == -0.5) return 1 / sqrt(x);
  if (exponent == -1) return 1 / x;
  if (exponent == -2) return 1 / (x * x);
  return pow(x, node.operand(1));
}

Value clamped(Value x, Value low, Value high) {
  if (low) x = maximum(x, low);
  return high ? minimum(x, high) : x;
}

template <Op op>
Value ignoring_nan(const AtenNode& node) {
  const Value a = node.operand(0);
  const Value b = node.operand(1);
  return select(is_nan(a), b, select(is_nan(b), a, apply(op, a, b)));
}

Value sign(const AtenNode& node) {
  const Value x = node.operand(0);
  return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype());
}

Value has_sign_bit(Value x) {
  if (!is_float(x.dtype())) return cast(x, DType::i64) < 0;
  return bitcast(widen(x), x.dtype() == DType::f64 ? DType::i64 : DType::i32) < 0;
}

Value copy_sign(const AtenNode& node) {
  const Value magnitude = abs(node.operand(0));
  return select(has_sign_bit(node.operand(1)), -magnitude, magnitude);
}

/// The package adds the type to which PyTorch promotes the operands.
template <Op op>
Value compare(const AtenNode& node) {
  const DType common = parse_dtype(node.text("common_dtype")).value();
  const auto operand = [&](int index) {
    return cast(cast(node.input(index), common), common == DType::boolean ? DType::u8 : common);
  };
  return apply(op, operand(0), operand(1));
}

Value truth(const AtenNode& node, int index) { return cast(node.input(index), DType::boolean); }

template <Op op>
Value logical(const AtenNode& node) {
  return apply(op, truth(node, 0), truth(node, 1));
}

Value is_infinite(const AtenNode& node) { return equal(abs(as_float(node.input(0))), kInfinity); }

/// Selecting needs no arithmetic, so 16-bit floats stay as they are.
Value chosen(const AtenNode& node, int condition, int if_true, int if_false) {
  return select(truth(node, condition), cast(node.input(if_true), node.dtype()),
                cast(node.input(if_false), node.dtype()));
}

/// By way of i64, so that a float wraps into a narrow integer as it does in PyTorch.
Value converted(Value x, DType dtype) {
  return cast(is_float(x.dtype()) && is_integer(dtype) ? cast(x, DType::i64) : x, dtype);
}

}  // namespace

Rules arithmetic_rules() {
  using N = const AtenNode&;
  return {
      {"abs prims.abs", unary<Op::abs>},
      {"add.Tensor add.Scalar prims.add", sum<Op::add>},
      {"bitwise_and.Tensor bitwise_and.Scalar bitwise_and.Scalar_Tensor prims.bitwise_and",
       binary<Op::bit_and>},
      {"bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Scalar "
       "__lshift__.Tensor prims.shift_left",
       binary<Op::shl>},
      {"bitwise_not prims.bitwise_not", [](N node) { return ~node.input(0); }},
      {"bitwise_or.Tensor bitwise_or.Scalar bitwise_or.Scalar_Tensor prims.bitwise_or",
       binary<Op::bit_or>},
      {"bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Scalar "
       "__rshift__.Tensor prims.shift_right_arithmetic",
       binary<Op::shr>},
      {"bitwise_xor.Tensor bitwise_xor.Scalar bitwise_xor.Scalar_Tensor prims.bitwise_xor",
       binary<Op::bit_xor>},
      {"ceil prims.ceil", rounding<Op::ceil>},
      {"clamp clamp.Tensor clamp_min clamp_min.Tensor hardtanh",
       [](N node) { return clamped(node.operand(0), node.operand(1), node.operand(2)); }},
      {"clamp_max clamp_max.Tensor minimum prims.minimum", binary<Op::min>},
      {"copy",
       [](N node) { return broadcast_to(converted(node.input(1), node.dtype()), node.shape()); }},
      {"copysign.Tensor copysign.Scalar", copy_sign},
      {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor prims.div",
       divide},
      {"eq.Tensor eq.Scalar prims.eq", compare<Op::eq>},
      {"floor prims.floor", rounding<Op::floor>},
      {"floor_divide floor_divide.Scalar", floored_quotient},
      {"fmax prims.fmax", ignoring_nan<Op::max>},
      {"fmin prims.fmin", ignoring_nan<Op::min>},
      {"fmod.Tensor fmod.Scalar prims.fmod",
       [](N node) { return apply(Op::rem, node.operand(0), divisor(node)); }},
      {"ge.Tensor ge.Scalar prims.ge", compare<Op::ge>},
      {"gt.Tensor gt.Scalar prims.gt", compare<Op::gt>},
      {"isinf", is_infinite},
      {"isnan", [](N node) { return is_nan(node.input(0)); }},
      {"le.Tensor le.Scalar prims.le", compare<Op::le>},
      {"logical_and", logical<Op::bit_and>},
      {"logical_not", [](N node) { return ~truth(node, 0); }},
      {"logical_or", logical<Op::bit_or>},
      {"logical_xor", logical<Op::bit_xor>},
      {"lt.Tensor lt.Scalar prims.lt", compare<Op::lt>},
      {"masked_fill.Scalar masked_fill.Tensor", [](N node) { return chosen(node, 1, 2, 0); }},
      {"maximum prims.maximum", binary<Op::max>},
      {"mul.Tensor mul.Scalar prims.mul", binary<Op::mul>},
      {"ne.Tensor ne.Scalar prims.ne", compare<Op::ne>},
      {"neg prims.neg", unary<Op::neg>, Complex::taken},
      {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar prims.pow", power},
      {"prims.fma", [](N node) { return node.operand(0) * node.operand(1) + node.operand(2); }},
      {"reciprocal prims.reciprocal", [](N node) { return 1 / node.operand(0); }},
      {"relu", [](N node) { return maximum(node.input(0), 0); }},
      {"remainder.Tensor remainder.Scalar remainder.Scalar_Tensor prims.remainder",
       [](N node) { return floor_mod(node.operand(0), divisor(node)); }},
      {"round prims.round", rounding<Op::round>},
      {"round.decimals", round_to_decimals},
      {"rsub.Tensor rsub.Scalar",
       [](N node) { return node.operand(1) - times_alpha(node, node.operand(0)); }},
      {"sgn sign prims.sign", sign},
      {"signbit prims.signbit", [](N node) { return has_sign_bit(node.input(0)); }},
      {"square", [](N node) { return square(node.operand(0)); }},
      {"sub.Tensor sub.Scalar prims.sub", sum<Op::sub>},
      {"threshold_backward",
       [](N node) { return select(node.operand(1) <= node.operand(2), 0, node.operand(0)); }},
      {"trunc prims.trunc",
       [](N node) { return is_float(node.dtype()) ? truncated(node.input(0)) : node.input(0); }},
      {"where.self prims.where", [](N node) { return chosen(node, 0, 1, 2); }},
      {"_to_copy prims.convert_element_type",
       [](N node) { return converted(node.input(0), node.dtype()); }},
  };
}

}  // namespace brz::aten
