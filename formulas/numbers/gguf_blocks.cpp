// Every value here has a row for each block. Offsets and lengths count bytes.
#include "formulas/numbers/gguf_blocks.h"

#include <algorithm>
#include <array>

#include "formulas/formulas.h"
#include "formulas/numbers/conversions.h"
#include "formulas/numbers/packing.h"

namespace brz {
namespace {

Value bytes_at(Value blocks, int64_t offset, int64_t length) {
  return slice_axis(blocks, 1, offset, length);
}

Value as_float(Value x) { return cast(x, DType::f32); }

Value half_at(Value blocks, int64_t offset) {
  const Value bits = cast(bytes_at(blocks, offset, 1), DType::u16) |
                     shift_left(cast(bytes_at(blocks, offset + 1, 1), DType::u16), 8);
  return as_float(bitcast(bits, DType::f16));
}

Value signed_at(Value blocks, int64_t offset, int64_t length) {
  return as_float(bitcast(bytes_at(blocks, offset, length), DType::i8));
}

/// Codes of `bits` bits. Each run of bytes gives the lowest code of each byte, then the next, ...
Value codes_at(Value blocks, int64_t offset, int64_t length, int bits, int64_t run) {
  const Value runs =
      reshape(bytes_at(blocks, offset, length), {blocks.dim(0), length / run, 1, run});
  const Value shifts = iota(blocks.graph(), {DType::u8, {8 / bits, 1}}, 0) * bits;
  return reshape(shift_right(runs, shifts) & ((1 << bits) - 1), {blocks.dim(0), length * 8 / bits});
}

/// Each of a block's factors, once for each of the elements that share it.
Value over(Value factors, int64_t elements) {
  return repeat(factors, 1, elements / factors.dim(1).constant());
}

Value five_bit_codes(Value blocks, int64_t offset) {
  return as_float(codes_at(blocks, offset + 4, 16, 4, 16) |
                  shift_left(codes_at(blocks, offset, 4, 1, 1), 4));
}

Value nonlinear_level(Value codes) {
  const Tensor levels = Tensor::from_ints(
      DType::f32, {16}, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
  return gather(constant(codes.graph(), levels), {codes}, 0, false);
}

/// Twice the f4e2m1, as the formats halve their scales. Adding 0 makes both zeros positive.
Value doubled_float4(Value codes) { return decode_narrow(bitcast(codes, DType::f4e2m1)) * 2 + 0; }

/// Eight scales and eight minimums of six bits each lie in the twelve bytes from offset 4.
Value scale_and_lower(Value blocks, Value codes) {
  const auto factors = [&](int which) {
    const Value first = bytes_at(blocks, 4 + (4 * which), 4);
    const Value low = shift_right(bytes_at(blocks, 12, 4), 4 * which) & 15;
    const Value all = concat({first & 63, low | shift_left(shift_right(first, 6), 4)}, 1);
    return over(half_at(blocks, 2 * which) * as_float(all), 256);
  };
  return factors(0) * as_float(codes) - factors(1);
}

Value q4_0(Value b) { return half_at(b, 0) * (as_float(codes_at(b, 2, 16, 4, 16)) - 8); }
Value q4_1(Value b) { return half_at(b, 0) * as_float(codes_at(b, 4, 16, 4, 16)) + half_at(b, 2); }
Value q5_0(Value b) { return half_at(b, 0) * (five_bit_codes(b, 2) - 16); }
Value q5_1(Value b) { return half_at(b, 0) * five_bit_codes(b, 4) + half_at(b, 2); }
Value q8_0(Value b) { return half_at(b, 0) * signed_at(b, 2, 32); }
Value q8_1(Value b) { return half_at(b, 0) * signed_at(b, 4, 32); }
Value q2_0(Value b) { return half_at(b, 0) * (as_float(codes_at(b, 2, 16, 2, 1)) - 1); }

Value q1_0(Value b) {
  const Value scale = half_at(b, 0);
  return select(equal(codes_at(b, 2, 16, 1, 1), 0), -scale, scale);
}

Value q2_k(Value b) {
  const Value pairs = bytes_at(b, 0, 16);
  return over(half_at(b, 80) * as_float(pairs & 15), 256) * as_float(codes_at(b, 16, 64, 2, 32)) -
         over(half_at(b, 82) * as_float(shift_right(pairs, 4)), 256);
}

Value q3_k(Value b) {
  const Value scales = codes_at(b, 96, 8, 4, 8) | shift_left(codes_at(b, 104, 4, 2, 4), 4);
  const Value codes = codes_at(b, 32, 64, 2, 32) | shift_left(codes_at(b, 0, 32, 1, 32), 2);
  return over(half_at(b, 108) * (as_float(scales) - 32), 256) * (as_float(codes) - 4);
}

Value q4_k(Value b) { return scale_and_lower(b, codes_at(b, 16, 128, 4, 32)); }

Value q5_k(Value b) {
  return scale_and_lower(b,
                         codes_at(b, 48, 128, 4, 32) | shift_left(codes_at(b, 16, 32, 1, 32), 4));
}

Value q6_k(Value b) {
  const Value codes = codes_at(b, 0, 128, 4, 64) | shift_left(codes_at(b, 128, 64, 2, 32), 4);
  return over(half_at(b, 208) * signed_at(b, 192, 16), 256) * (as_float(codes) - 32);
}

Value q8_k(Value b) {
  return bitcast(regroup_bits(bytes_at(b, 0, 4), 8, 32, 1), DType::f32) * signed_at(b, 4, 256);
}

Value iq4_nl(Value b) { return half_at(b, 0) * nonlinear_level(codes_at(b, 2, 16, 4, 16)); }

Value iq4_xs(Value b) {
  const Value scales = codes_at(b, 4, 4, 4, 1) | shift_left(codes_at(b, 2, 2, 2, 1), 4);
  return over(half_at(b, 0) * (as_float(scales) - 32), 256) *
         nonlinear_level(codes_at(b, 8, 128, 4, 16));
}

/// A byte is a fraction, whose digits in base 3 are the codes.
Value tq1_0(Value b) {
  const Value powers = constant(b.graph(), Tensor::from_ints(DType::u8, {5, 1}, {1, 3, 9, 27, 81}));
  const auto digits = [&](int64_t offset, int64_t length, int64_t count) {
    const Value moved =
        unsqueeze(bytes_at(b, offset, length), {1}) * slice_axis(powers, 0, 0, count);
    return reshape(shift_right(cast(moved, DType::i32) * 3, 8), {b.dim(0), count * length});
  };
  const Value codes = concat({digits(0, 32, 5), digits(32, 16, 5), digits(48, 4, 4)}, 1);
  return half_at(b, 52) * as_float(codes - 1);
}

Value tq2_0(Value b) { return half_at(b, 64) * (as_float(codes_at(b, 0, 64, 2, 32)) - 1); }

/// Unlike in f8e8m0, the largest exponent is a number.
Value mxfp4(Value b) {
  const Value exponent = bytes_at(b, 0, 1);
  const Value scale =
      select(equal(exponent, 255), 0x1p127, decode_narrow(bitcast(exponent, DType::f8e8m0)) / 2);
  return scale * doubled_float4(codes_at(b, 1, 16, 4, 16));
}

/// The scales are f8e4m3fn without a sign, in which NaN is 0 and the top code goes on to 480.
Value nvfp4(Value b) {
  const Value codes = bytes_at(b, 0, 4);
  const Value number = decode_narrow(bitcast(codes & 127, DType::f8e4m3fn));
  const Value scales = select(equal(codes, 255), 480, select(is_nan(number), 0, number)) / 2;
  return over(scales, 64) * doubled_float4(codes_at(b, 4, 32, 4, 8));
}

constexpr auto kFormats = std::to_array<BlockFormat>({
    {"q1_0", 128, 18, q1_0},      {"q2_0", 64, 18, q2_0},    {"q4_0", 32, 18, q4_0},
    {"q4_1", 32, 20, q4_1},       {"q5_0", 32, 22, q5_0},    {"q5_1", 32, 24, q5_1},
    {"q8_0", 32, 34, q8_0},       {"q8_1", 32, 36, q8_1},    {"q2_k", 256, 84, q2_k},
    {"q3_k", 256, 110, q3_k},     {"q4_k", 256, 144, q4_k},  {"q5_k", 256, 176, q5_k},
    {"q6_k", 256, 210, q6_k},     {"q8_k", 256, 292, q8_k},  {"iq4_nl", 32, 18, iq4_nl},
    {"iq4_xs", 256, 136, iq4_xs}, {"tq1_0", 256, 54, tq1_0}, {"tq2_0", 256, 66, tq2_0},
    {"mxfp4", 32, 17, mxfp4},     {"nvfp4", 64, 36, nvfp4},
});

constexpr auto kWithCodebooks = std::to_array<std::string_view>(
    {"iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"});

}  // namespace

const BlockFormat& gguf_format(std::string_view name) {
  const auto found = std::ranges::find(kFormats, name, &BlockFormat::name);
  if (found != kFormats.end()) return *found;
  if (std::ranges::count(kWithCodebooks, name) == 0) fail_invalid("GGUF has no format '{}'", name);
  fail_unsupported("GGUF's format {} is not supported\n  quantize the weights to one of {}", name,
                   join(kFormats, ", ", [](const BlockFormat& format) { return format.name; }));
}

}  // namespace brz
