#include "formulas/numbers/conversions.h"

#include <cmath>
#include <limits>

#include "formulas/formulas.h"
#include "ir/narrow.h"
#include "ir/string_ops.h"

namespace brz {
namespace {

/// f32 or f64.
struct WideFormat {
  DType bits;
  int fraction_bits;
  int bias;
};

constexpr WideFormat kSingle = {DType::i32, 23, 127};
constexpr WideFormat kDouble = {DType::i64, 52, 1023};

WideFormat format_of(Value x) { return x.dtype() == DType::f32 ? kSingle : kDouble; }

double two_to(int exponent) { return std::ldexp(1, exponent); }

Value decode_integer(Value x) {
  const int spare = 8 - significant_bits(x.dtype());
  const DType wide = range_of(x.dtype()).lowest < 0 ? DType::i8 : DType::u8;
  return shift_right(shift_left(bitcast(x, wide), spare), spare);
}

Value decode_float(Value x) {
  const FloatFormat format = float_format(x.dtype());
  const Value code = cast(bitcast(x, DType::u8), DType::i32);
  const Value magnitude = format.sign == 0 ? code : code & (format.sign - 1);
  const Value normal = shift_left(magnitude, kSingle.fraction_bits - format.fraction_bits) +
                       ((kSingle.bias - format.bias) << kSingle.fraction_bits);
  const Operand small = format.sign == 0 ? Operand(two_to(-format.bias))
                                         : cast(magnitude, DType::f32) *
                                               two_to(1 - format.bias - format.fraction_bits);
  Value value = select(magnitude < (1 << format.fraction_bits), small, bitcast(normal, DType::f32));
  if (format.nan) {
    value =
        select(format.lacks_negative_zero() ? equal(code, *format.nan) : magnitude > format.largest,
               std::numeric_limits<double>::quiet_NaN(), value);
  }
  if (format.infinity) value = select(equal(magnitude, *format.infinity), kInfinity, value);
  return format.sign == 0 ? value : select(not_equal(code & format.sign, 0), -value, value);
}

/// A float that rounds to a few bits as `x` does.
Value as_wide_float(Value x) {
  if (x.dtype() == DType::f32 || byte_width(x.dtype()) <= 2) return cast(x, DType::f32);
  const Value nearest = cast(x, DType::f64);
  if (byte_width(x.dtype()) == 4 || is_float(x.dtype())) return nearest;
  // The low bits, which an f64 may lack room for, only count as being there or not.
  const Value low = x & 0x7FF;
  return select(abs(nearest) < two_to(kDouble.fraction_bits + 1), nearest,
                cast((x | (low + 0x7FF)) - ((low | (low + 0x7FF)) & 0x7FF), DType::f64));
}

/// The code that `size` rounds to, were there no largest one.
Value round_magnitude(Value size, const FloatFormat& format) {
  const WideFormat wide = format_of(size);
  const int dropped = wide.fraction_bits - format.fraction_bits;
  const Value bits = bitcast(size, wide.bits);
  const Value is_odd = shift_right(bits, dropped) & 1;
  const Value normal = shift_right(bits + is_odd + (two_to(dropped - 1) - 1), dropped) -
                       ((wide.bias - format.bias) << format.fraction_bits);
  const Value steps = apply(Op::round, size * two_to(format.bias - 1 + format.fraction_bits));
  return select(size < two_to(1 - format.bias), cast(steps, DType::i32), cast(normal, DType::i32));
}

Value encode_float(Value x, const FloatFormat& format, bool saturate) {
  Value code = round_magnitude(abs(x), format);
  const int overflow =
      saturate ? format.largest : format.infinity.value_or(format.nan.value_or(format.largest));
  code = select(code > format.largest, overflow, code);
  const Value is_negative = bitcast(x, format_of(x).bits) < 0;
  // As in ml_dtypes, a type without NaN turns it into the zero of the other sign.
  if (!format.nan) {
    return select(is_nan(x), cast(~is_negative, DType::i32) * format.sign,
                  select(is_negative, code | format.sign, code));
  }
  code = select(is_nan(x), *format.nan, code);
  return select(format.lacks_negative_zero() ? is_negative & (code > 0) : is_negative,
                code | format.sign, code);
}

/// The sign is ignored, and what is too small gives the smallest power.
Value encode_power_of_two(Value x, const FloatFormat& format, Narrowing narrowing) {
  const WideFormat wide = format_of(x);
  const Value size = abs(x);
  double nudge = 0;
  if (narrowing.rounding == Rounding::up) nudge = two_to(wide.fraction_bits) - 1;
  if (narrowing.rounding == Rounding::nearest) nudge = two_to(wide.fraction_bits - 1);
  // The smallest power is a subnormal f32, so small numbers are doubled first.
  const Value is_small = size < 1;
  const Value bits =
      bitcast(select(is_small, maximum(size * 2, two_to(1 - format.bias)), size), wide.bits);
  Value code = cast(shift_right(bits + nudge, wide.fraction_bits), DType::i32) -
               cast(is_small, DType::i32) - (wide.bias - format.bias);
  code = select(code > format.largest, narrowing.saturate ? format.largest : *format.nan, code);
  return select(is_nan(x), *format.nan, code);
}

Value encode(Value x, DType dtype, Narrowing narrowing) {
  if (dtype == DType::f8e8m0) {
    return encode_power_of_two(as_wide_float(x), float_format(dtype), narrowing);
  }
  if (is_narrow_float(dtype)) {
    return encode_float(as_wide_float(x), float_format(dtype), narrowing.saturate);
  }
  const auto [lowest, highest] = range_of(dtype);
  if (is_float(x.dtype())) x = cast(select((x > lowest - 1) & (x < highest + 1), x, 0), DType::i32);
  return cast(x, DType::u8) & (highest - lowest);
}

}  // namespace

Value decode_narrow(Value x) {
  if (!is_narrow(x.dtype())) return x;
  return is_narrow_float(x.dtype()) ? decode_float(x) : decode_integer(x);
}

Value convert(Value x, DType dtype, Narrowing narrowing) {
  if (x.dtype() == dtype) return x;
  x = decode_narrow(x);
  if (x.dtype() == DType::string) x = string_cast(x, is_narrow(dtype) ? DType::f64 : dtype);
  if (dtype == DType::string) return string_cast(x, dtype);
  if (!is_narrow(dtype)) return cast(x, dtype);
  return bitcast(cast(encode(x, dtype, narrowing), DType::u8), dtype);
}

}  // namespace brz
