#include "compiler/kernel/math/floats.h"

#include <cmath>

namespace brz::kir {
namespace {

/// Two parts so short that the product of any two is exact.
Wide halves(Value x) {
  const int64_t unit = int64_t{1} << ((fraction_bits(x) / 2) + 1);
  const Value high = from_bits((to_bits(x) + (unit / 2)) & -unit);
  return {high, x - high};
}

}  // namespace

Value times_sign(Value x, Value sign) {
  const uint64_t sign_bit = uint64_t{1} << (bit_width(x.scalar()) - 1);
  return from_bits(to_bits(x) ^ (to_bits(sign) & sign_bit));
}

Value polynomial(Value x, Constants coefficients) {
  Value sum = like(x, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) sum = mul_add(sum, x, coefficients[i]);
  return sum;
}

Rounded round_product(Value x, double factor, int bias) {
  // Floats of this size are one apart, so the addition rounds.
  const double shift = std::ldexp(1.5, fraction_bits(x)) + bias;
  const Value shifted = mul_add(x, factor, shift);
  return {shifted - shift, to_bits(shifted)};
}

Value power_of_two(Value biased) {
  return from_bits(biased << (biased.scalar() == Scalar::i32 ? 23 : 52));
}

Wide exact_sum(Value larger, Value smaller) {
  const Value sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

Wide exact_product(Value a, Value b) {
  const Wide left = halves(a);
  const Wide right = halves(b);
  const Value product = a * b;
  Value error = mul_add(left.high, right.high, -product);
  error = mul_add(left.high, right.low, error);
  error = mul_add(left.low, right.high, error);
  return {product, mul_add(left.low, right.low, error)};
}

Wide wide_product(Wide a, Wide b) {
  const Wide product = exact_product(a.high, b.high);
  return {product.high, mul_add(a.high, b.low, mul_add(a.low, b.high, product.low))};
}

}  // namespace brz::kir
