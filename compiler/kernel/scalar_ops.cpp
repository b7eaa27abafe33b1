#include "compiler/kernel/scalar_ops.h"

#include <cmath>
#include <limits>

#include "compiler/kernel/float16.h"
#include "compiler/kernel/math.h"
#include "ir/narrow.h"

namespace brz::kir {
namespace {

bool is_float16(DType dtype) { return accumulator_dtype(dtype) != dtype; }

int value_bits(DType dtype) {
  return bit_width(register_scalar(dtype)) - (is_signed(dtype) ? 1 : 0);
}

int64_t highest(DType dtype) {
  return static_cast<int64_t>(std::numeric_limits<uint64_t>::max() >> (64 - value_bits(dtype)));
}

int64_t lowest(DType dtype) { return is_signed(dtype) ? ~highest(dtype) : 0; }

Value less(DType dtype, Value a, Value b) {
  return is_signed(dtype) || brz::is_float(dtype) ? a < b : unsigned_lt(a, b);
}

Value less_or_equal(DType dtype, Value a, Value b) {
  return is_signed(dtype) || brz::is_float(dtype) ? a <= b : binary(Opcode::unsigned_le, a, b);
}

Value extreme(Op op, DType dtype, Value a, Value b) {
  const Value chosen = select(op == Op::min ? less(dtype, b, a) : less(dtype, a, b), b, a);
  return brz::is_float(dtype) ? select(is_nan(b), b, chosen) : chosen;
}

Value divide_integers(Op op, DType dtype, Value a, Value b) {
  const Value by_zero = equal(b, 0);
  if (is_unsigned(dtype)) {
    const Opcode opcode = op == Op::div ? Opcode::unsigned_div : Opcode::unsigned_rem;
    return select(by_zero, 0, binary(opcode, a, select(by_zero, 1, b)));
  }
  const Value trivial = by_zero | equal(b, -1);
  const Value divisor = select(trivial, 1, b);
  return op == Op::rem ? binary(Opcode::rem, a, divisor) : select(trivial, a * b, a / divisor);
}

Value integer_power(DType dtype, Value base, Value exponent) {
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Value bits = is_signed(dtype) ? max(exponent, 0) : exponent;
  const Value power =
      base.builder
          ->while_loop(
              any(not_equal(bits, 0)), {splat(like(base, 1), lanes), splat(base, lanes), bits},
              [](const Values& state) {
                const Value square = state[1];
                const Value rest = state[2] >> 1;
                return Values{any(not_equal(rest, 0)),
                              select(not_equal(state[2] & 1, 0), state[0] * square, state[0]),
                              square * square, rest};
              })
          .front();
  if (is_unsigned(dtype)) return power;
  const Value unit = equal(base, 1) | equal(base, -1);
  return select(exponent < 0, select(unit, select(not_equal(exponent & 1, 0), base, 1), 0), power);
}

Value shift(Op op, DType dtype, Value x, Value amount) {
  const int width = bit_width(x.scalar());
  const Value fits = unsigned_lt(amount, width);
  const Value bounded = select(fits, amount, width - 1);
  if (op == Op::shr && is_signed(dtype)) return signed_shr(x, bounded);
  return select(fits, op == Op::shl ? x << bounded : x >> bounded, 0);
}

Value apply_to_floats(Op op, Value a, Value b) {
  switch (op) {
    case Op::abs: return abs(a);
    case Op::sign: return select(a > 0, 1, select(a < 0, -1, a));
    case Op::floor: return floor(a);
    case Op::ceil: return unary(Opcode::ceil, a);
    case Op::round: return round(a);
    case Op::sqrt: return sqrt(a);
    case Op::exp: return exp(a);
    case Op::expm1: return expm1(a);
    case Op::log: return log(a);
    case Op::log1p: return log1p(a);
    case Op::sin: return sin(a);
    case Op::cos: return cos(a);
    case Op::tanh: return tanh(a);
    case Op::erf: return erf(a);
    case Op::logistic: return logistic(a);
    case Op::div: return a / b;
    case Op::rem: return fmod(a, b);
    case Op::pow: return pow(a, b);
    case Op::atan2: return atan2(a, b);
    default: fail_internal("{} has no form for floats", op);
  }
}

Value apply_to_integers(Op op, DType dtype, Value a, Value b) {
  switch (op) {
    case Op::abs: return is_signed(dtype) ? select(a < 0, -a, a) : a;
    case Op::sign:
      return is_signed(dtype) ? max(min(a, 1), -1) : convert(not_equal(a, 0), a.scalar());
    case Op::bit_not: return ~a;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::div:
    case Op::rem: return divide_integers(op, dtype, a, b);
    case Op::pow: return integer_power(dtype, a, b);
    case Op::shl:
    case Op::shr: return shift(op, dtype, a, b);
    default: fail_internal("{} has no form for integers", op);
  }
}

bool is_always_exact(Op op) {
  return op == Op::abs || op == Op::sign || op == Op::floor || op == Op::ceil || op == Op::round;
}

Value saturate(Value x, DType to) {
  if (byte_width(to) <= 2) {
    const auto low = static_cast<double>(lowest(to));
    const Value numbers = low == 0 ? select(x > 0, x, 0) : select(is_nan(x), 0, max(x, low));
    const Value whole = convert(min(numbers, static_cast<double>(highest(to))), Scalar::i32);
    return x.builder->narrowed(whole, register_scalar(to), is_signed(to));
  }
  const Value too_high = x >= std::ldexp(1.0, value_bits(to));
  const Value bounded = select(is_nan(x), 0, max(x, static_cast<double>(lowest(to))));
  const Scalar scalar = register_scalar(to);
  const bool needs_top_bit = to == DType::u32 || to == DType::u64;
  const Value whole = needs_top_bit ? unsigned_convert(bounded, scalar) : convert(bounded, scalar);
  return select(too_high, highest(to), whole);
}

/// The nearest f64, or for integers that are too wide, one that rounds to 16 bits as they do.
Value widen_for_float16(Value x, DType from) {
  if (byte_width(from) == 8 && is_integer(from)) {
    constexpr int64_t kLowBits = 0x7FF;
    constexpr int64_t kExact = int64_t{1} << 53;
    const Value exact =
        is_signed(from) ? unsigned_lt(x + kExact, 2 * kExact) : unsigned_lt(x, kExact);
    x = select(exact, x, (x | ((x & kLowBits) + kLowBits)) & ~kLowBits);
  }
  return is_unsigned(from) ? unsigned_convert(x, Scalar::f64) : convert(x, Scalar::f64);
}

}  // namespace

Scalar memory_scalar(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::f64)
    return dtype == DType::f32 ? Scalar::f32 : Scalar::f64;
  switch (byte_width(dtype)) {
    case 1: return Scalar::i8;
    case 2: return Scalar::i16;
    case 4: return Scalar::i32;
    default: return Scalar::i64;
  }
}

Scalar register_scalar(DType dtype) {
  return dtype == DType::boolean ? Scalar::i1 : memory_scalar(accumulator_dtype(dtype));
}

Value from_memory(DType dtype, Value stored) {
  if (dtype == DType::boolean) return not_equal(stored, 0);
  return is_float16(dtype) ? float16_from_bits(dtype, stored) : stored;
}

Value to_memory(DType dtype, Value x) {
  if (dtype == DType::boolean) return convert(x, Scalar::i8);
  return is_float16(dtype) ? float16_to_bits(dtype, x) : x;
}

Value constant(Builder& builder, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (is_narrow(dtype)) return builder.integer(Scalar::i8, static_cast<int8_t>(*tensor.data()));
  if (!brz::is_float(dtype)) return builder.integer(register_scalar(dtype), tensor.int_at(0));
  if (!std::isnan(tensor.double_at(0)))
    return builder.real(register_scalar(dtype), tensor.double_at(0));
  // A bitcast can show a NaN's payload.
  const DType as_bits =
      is_float16(dtype) ? DType::i16 : (dtype == DType::f32 ? DType::i32 : DType::i64);
  return reinterpret(constant(builder, Tensor::borrow(as_bits, {}, tensor.data(), nullptr)),
                     as_bits, dtype);
}

Value rounded(DType dtype, Value x) { return is_float16(dtype) ? round_to_float16(dtype, x) : x; }

Value apply(Op op, DType dtype, const Values& operands) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case Op::neg: return -a;
    case Op::add: return rounded(dtype, a + b);
    case Op::sub: return rounded(dtype, a - b);
    case Op::mul: return rounded(dtype, a * b);
    case Op::min:
    case Op::max: return extreme(op, dtype, a, b);
    case Op::eq: return equal(a, b);
    case Op::ne: return not_equal(a, b);
    case Op::lt: return less(dtype, a, b);
    case Op::gt: return less(dtype, b, a);
    case Op::le: return less_or_equal(dtype, a, b);
    case Op::ge: return less_or_equal(dtype, b, a);
    case Op::select: return select(a, operands[1], b);
    default:
      if (!brz::is_float(dtype)) return apply_to_integers(op, dtype, a, b);
      const Value result = apply_to_floats(op, a, b);
      return is_always_exact(op) ? result : rounded(dtype, result);
  }
}

Value cast(Value x, DType from, DType to) {
  if (from == to) return x;
  if (to == DType::boolean) return not_equal(x, 0);
  if (brz::is_float(from) && is_integer(to)) return saturate(x, to);
  const bool fits_f32 = byte_width(from) <= 2 || from == DType::f32;
  if (is_float16(to) && !fits_f32)
    return rounded(to, narrow_for_float16(widen_for_float16(x, from)));
  const Scalar scalar = register_scalar(to);
  return rounded(to, is_unsigned(from) ? unsigned_convert(x, scalar) : convert(x, scalar));
}

Value reinterpret(Value x, DType from, DType to) {
  if (significant_bits(to) < significant_bits(from)) return x & ((1 << significant_bits(to)) - 1);
  return from_memory(to, bitcast(to_memory(from, x), memory_scalar(to)));
}

Value identity(Builder& builder, Op combine, DType dtype) {
  const Scalar scalar = register_scalar(dtype);
  if (brz::is_float(dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    if (combine == Op::add || combine == Op::mul)
      return builder.real(scalar, combine == Op::add ? -0.0 : 1.0);
    return builder.real(scalar, combine == Op::min ? kInfinity : -kInfinity);
  }
  switch (combine) {
    case Op::mul: return builder.integer(scalar, 1);
    case Op::min: return builder.integer(scalar, highest(dtype));
    case Op::max: return builder.integer(scalar, lowest(dtype));
    case Op::bit_and: return builder.integer(scalar, -1);
    default: return builder.integer(scalar, 0);
  }
}

}  // namespace brz::kir
