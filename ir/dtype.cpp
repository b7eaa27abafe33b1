#include "ir/dtype.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace brz {
namespace {

struct DTypeInfo {
  std::string_view name;
  int64_t bytes;
};

constexpr std::array<DTypeInfo, kDTypeCount> kDTypes = {{
    {"bool", 1},   {"i8", 1},         {"i16", 2},    {"i32", 4},      {"i64", 8},
    {"u8", 1},     {"u16", 2},        {"u32", 4},    {"u64", 8},      {"f16", 2},
    {"bf16", 2},   {"f32", 4},        {"f64", 8},    {"f8e4m3fn", 1}, {"f8e4m3fnuz", 1},
    {"f8e5m2", 1}, {"f8e5m2fnuz", 1}, {"f8e8m0", 1}, {"f4e2m1", 1},   {"i4", 1},
    {"u4", 1},     {"i2", 1},         {"u2", 1},     {"string", 8},
}};

struct Float16Format {
  int fraction_bits;
  int min_exponent;  // of a normal number

  int infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }
};

Float16Format format_of(DType dtype) {
  return dtype == DType::f16 ? Float16Format{10, -14} : Float16Format{7, -126};
}

constexpr int kSignBit = 0x8000;

}  // namespace

std::string_view to_string(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (int i = 0; i < kDTypeCount; ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int64_t byte_width(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].bytes; }

uint16_t to_float16_bits(DType dtype, double value) {
  const Float16Format format = format_of(dtype);
  const int sign = std::signbit(value) ? kSignBit : 0;
  if (std::isnan(value)) return sign | format.infinity() | (1 << (format.fraction_bits - 1));
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(std::ilogb(value), format.min_exponent);
  // The leading 1 of the significand, and a carry out of its rounding, add to the exponent field.
  const auto significand = static_cast<int>(
      std::nearbyint(std::ldexp(std::abs(value), format.fraction_bits - exponent)));
  const int bits = ((exponent - format.min_exponent) << format.fraction_bits) + significand;
  return sign | std::min(bits, format.infinity());
}

double from_float16_bits(DType dtype, uint16_t bits) {
  const Float16Format format = format_of(dtype);
  const int unsigned_bits = bits & ~kSignBit;
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (unsigned_bits == format.infinity()) {
    magnitude = std::numeric_limits<double>::infinity();
  } else if (unsigned_bits < format.infinity()) {
    const int scale = std::max((unsigned_bits >> format.fraction_bits) - 1, 0);
    magnitude = std::ldexp(unsigned_bits - (scale << format.fraction_bits),
                           scale + format.min_exponent - format.fraction_bits);
  }
  return (bits & kSignBit) != 0 ? -magnitude : magnitude;
}

}  // namespace brz
