// Element types.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "support/error.h"

namespace brz {

enum class DType : uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,

  // Storage types can be moved and selected, and have no arithmetic. A narrow number takes one
  // byte, whose other bits are 0, and is converted by way of a `bitcast` to u8.
  f8e4m3fn,
  f8e4m3fnuz,
  f8e5m2,
  f8e5m2fnuz,
  f8e8m0,
  f4e2m1,
  i4,
  u4,
  i2,
  u2,
  // Eight bytes that stand for a text during one run. Equal texts have equal bits, and the empty
  // one has 0.
  string,
};

inline constexpr int kDTypeCount = static_cast<int>(DType::string) + 1;

inline constexpr std::array kArithmeticDTypes = {
    DType::boolean, DType::i8,  DType::i16, DType::i32,  DType::i64, DType::u8, DType::u16,
    DType::u32,     DType::u64, DType::f16, DType::bf16, DType::f32, DType::f64};

std::string_view to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);

/// A bool takes one byte, which holds 0 or 1.
int64_t byte_width(DType dtype);

constexpr bool is_storage(DType dtype) { return dtype > DType::f64; }
constexpr bool is_narrow(DType dtype) { return is_storage(dtype) && dtype != DType::string; }
constexpr bool is_float(DType dtype) { return dtype >= DType::f16 && dtype <= DType::f64; }
constexpr bool is_signed(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// The type in which sums are kept: f32 for the 16-bit floats, and otherwise the type itself.
constexpr DType accumulator_dtype(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 ? DType::f32 : dtype;
}

/// The bits of the nearest f16 or bf16, ties to even, and back.
uint16_t to_float16_bits(DType dtype, double value);
double from_float16_bits(DType dtype, uint16_t bits);

}  // namespace brz

template <>
struct fmt::formatter<brz::DType> : brz::ToStringFormatter<brz::DType> {};
