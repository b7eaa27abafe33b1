// How the element types of 8 bits and less encode their numbers.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/dtype.h"

namespace brz {

constexpr bool is_narrow_float(DType dtype) {
  return dtype >= DType::f8e4m3fn && dtype <= DType::f4e2m1;
}

/// How many bits of its byte a narrow number uses.
constexpr int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::f4e2m1:
    case DType::i4:
    case DType::u4: return 4;
    case DType::i2:
    case DType::u2: return 2;
    default: return 8;
  }
}

struct NarrowRange {
  int lowest;
  int highest;
};

/// The values of a narrow integer type: -8 to 7 for i4.
constexpr NarrowRange range_of(DType dtype) {
  const int values = 1 << significant_bits(dtype);
  const int lowest = dtype == DType::i4 || dtype == DType::i2 ? -values / 2 : 0;
  return {lowest, lowest + values - 1};
}

/// A sign bit, an exponent and a fraction, with subnormal numbers as in IEEE 754. The codes above
/// the largest number and the infinity are NaNs.
struct FloatFormat {
  int sign;  // the bit's value; 0 for f8e8m0, which has no zero either
  int fraction_bits;
  int bias;
  int largest;  // this and the next two are codes
  std::optional<int> infinity;
  std::optional<int> nan;

  /// Whether NaN has the code that -0 would have.
  bool lacks_negative_zero() const { return nan == sign; }
};

FloatFormat float_format(DType dtype);

/// The number in a narrow type's byte. Slow: not for kernels.
double narrow_value(DType dtype, uint8_t code);

/// Saturates. Floats round to the nearest, ties to even, and integers toward zero. A NaN that the
/// type cannot hold gives 0.
uint8_t narrow_code(DType dtype, double value);

}  // namespace brz
