#include "ir/narrow.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace brz {
namespace {

double magnitude_of(const FloatFormat& format, int code) {
  if (code == format.infinity) return std::numeric_limits<double>::infinity();
  if (code > format.largest) return std::numeric_limits<double>::quiet_NaN();
  if (format.sign == 0) return std::ldexp(1, code - format.bias);
  const int scale = std::max((code >> format.fraction_bits) - 1, 0);
  return std::ldexp(code - (scale << format.fraction_bits),
                    scale + 1 - format.bias - format.fraction_bits);
}

int nearest_code(const FloatFormat& format, double magnitude) {
  if (std::isinf(magnitude)) return format.infinity.value_or(format.largest);
  int below = 0;
  for (int step = 128; step > 0; step /= 2) {
    if (below + step < format.largest && magnitude_of(format, below + step) <= magnitude) {
      below += step;
    }
  }
  const double middle = (magnitude_of(format, below) + magnitude_of(format, below + 1)) / 2;
  return magnitude > middle || (magnitude == middle && below % 2 == 1) ? below + 1 : below;
}

}  // namespace

FloatFormat float_format(DType dtype) {
  switch (dtype) {
    case DType::f8e4m3fn: return {0x80, 3, 7, 0x7E, {}, 0x7F};
    case DType::f8e4m3fnuz: return {0x80, 3, 8, 0x7F, {}, 0x80};
    case DType::f8e5m2: return {0x80, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::f8e5m2fnuz: return {0x80, 2, 16, 0x7F, {}, 0x80};
    case DType::f8e8m0: return {0, 0, 127, 0xFE, {}, 0xFF};
    case DType::f4e2m1: return {0x8, 1, 1, 0x7, {}, {}};
    default: fail_internal("{} is not a narrow float", dtype);
  }
}

double narrow_value(DType dtype, uint8_t code) {
  const int values = 1 << significant_bits(dtype);
  const int bits = code % values;
  if (!is_narrow_float(dtype)) return bits > range_of(dtype).highest ? bits - values : bits;
  const FloatFormat format = float_format(dtype);
  if (bits == format.nan) return std::numeric_limits<double>::quiet_NaN();
  const double magnitude = magnitude_of(format, bits & ~format.sign);
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

uint8_t narrow_code(DType dtype, double value) {
  if (!is_narrow_float(dtype)) {
    const auto [lowest, highest] = range_of(dtype);
    if (std::isnan(value)) return 0;
    return static_cast<int>(std::clamp<double>(value, lowest, highest)) & (highest - lowest);
  }
  const FloatFormat format = float_format(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return format.nan ? *format.nan | sign : 0;
  const int code = nearest_code(format, std::abs(value));
  return code == 0 && format.lacks_negative_zero() ? 0 : code | sign;
}

}  // namespace brz
