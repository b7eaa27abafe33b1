#include <bit>
#include <cmath>

#include "ir/dtype.h"
#include "tests/support/catch.h"
#include "tests/support/tensors.h"

namespace brz::testing {
namespace {

TEST_CASE("f16 has the values of the standard") {
  const auto [bits, value] = GENERATE(table<uint16_t, double>({{0x0001, 0x1p-24},
                                                               {0x03FF, 0x1p-14 - 0x1p-24},
                                                               {0x0400, 0x1p-14},
                                                               {0x3C00, 1},
                                                               {0xC100, -2.5},
                                                               {0x7BFF, 65504},
                                                               {0xFC00, -kInf}}));
  CHECK(from_float16_bits(DType::f16, bits) == value);
  CHECK(to_float16_bits(DType::f16, value) == bits);
}

TEST_CASE("bf16 is the upper half of f32") {
  int wrong = 0;
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const auto expected = std::bit_cast<float>(bits << 16U);
    const double actual = from_float16_bits(DType::bf16, bits);
    wrong += (std::isnan(expected) ? std::isnan(actual) : actual == expected) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("16-bit floats round to the nearest, and ties to even") {
  const DType dtype = GENERATE(DType::f16, DType::bf16);
  const int infinity = to_float16_bits(dtype, kInf);
  int wrong = 0;
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const double low = from_float16_bits(dtype, bits);
    const double tie = (low + from_float16_bits(dtype, bits + 1)) / 2;
    const bool right = to_float16_bits(dtype, -low) == (bits | 0x8000) &&
                       to_float16_bits(dtype, std::nextafter(tie, 0)) == bits &&
                       to_float16_bits(dtype, tie) == bits + (bits % 2) &&
                       to_float16_bits(dtype, std::nextafter(tie, kInf)) == bits + 1;
    wrong += right ? 0 : 1;
  }
  CHECK(wrong == 0);
  CHECK(to_float16_bits(dtype, 1e300) == infinity);
  CHECK(to_float16_bits(dtype, 1e-300) == 0);
  CHECK(std::isnan(from_float16_bits(dtype, to_float16_bits(dtype, kNaN))));
}

TEST_CASE("f16 overflows half a step above its largest number") {
  CHECK(to_float16_bits(DType::f16, 65519.99) == 0x7BFF);
  CHECK(to_float16_bits(DType::f16, 65520) == 0x7C00);
}

}  // namespace
}  // namespace brz::testing
