// sin and cos. The argument is reduced in f64, whatever its type.
#include <bit>
#include <numbers>

#include "compiler/kernel/math.h"
#include "compiler/kernel/math/coefficients.h"
#include "compiler/kernel/math/floats.h"

namespace brz::kir {
namespace {

/// Below this, the number of quarter turns times a 33-bit part of pi / 2 is exact.
constexpr double kLargeAngle = 0x1p20;

/// quarters * pi / 2 + r, where r is at most pi / 4. Only two bits of `quarters` count.
struct Angle {
  Value r;
  Value quarters;
};

Angle reduce_small(Value a, Scalar precision) {
  const Rounded n = round_product(a, 2 * std::numbers::inv_pi);
  if (precision == Scalar::f32)
    return {mul_add(n.whole, -kHalfPiInTwo[1], mul_add(n.whole, -kHalfPiInTwo[0], a)), n.bits};
  const Wide r = exact_sum(mul_add(n.whole, -kHalfPiInFour[0], a), n.whole * -kHalfPiInFour[1]);
  return {mul_add(n.whole, -kHalfPiInFour[3], r.high + mul_add(n.whole, -kHalfPiInFour[2], r.low)),
          n.bits};
}

/// a * 2 / pi modulo 4 in fixed point, as two words with 126 bits after the point. It multiplies
/// the significand by 192 bits of 2 / pi: earlier ones add whole turns, later ones too little.
Values quarter_turns(Value a) {
  constexpr int64_t kDigit = 0xFFFF'FFFF;
  constexpr int64_t kDigits = 6;
  Builder& builder = *a.builder;
  const Value table = builder.table({kTwoOverPi.begin(), kTwoOverPi.end()});
  const Value significand = (to_bits(a) & fraction_mask(a)) | (fraction_mask(a) + 1);
  // The bit of the table that the unit of the significand gives the weight 2. Lanes with small
  // angles must stay inside the table too.
  const Value start = max((to_bits(a) >> 52) - (exponent_bias(a) + 52 - 62), 0);
  const Value zero = splat(builder.index(0), a.lanes());
  return builder.for_loop(
      builder.index(0), builder.index(kDigits), 1, {zero, zero, zero},
      [&](Value step, const Values& state) {
        const Value high = state[0];
        const Value low = state[1];
        const Value carry = state[2];
        const Value position = (start >> 5) + (kDigits - 1 - step);
        const Value word = a.lanes() == 1 ? builder.load({Scalar::i64}, offset(table, position, 8))
                                          : builder.gather(Scalar::i64, table, position);
        const Value digit = (word << (start & 31)) >> 32;
        const Value sum = mul_add(significand & kDigit, digit, carry & kDigit);
        return Values{(sum << 32) | (high >> 32), (high << 32) | (low >> 32),
                      mul_add(significand >> 32, digit, (sum >> 32) + (carry >> 32))};
      });
}

/// The top 52 bits of the word, as a number from 0 to 1.
Value as_fraction(Value word) { return from_bits((word >> 12) | std::bit_cast<int64_t>(1.0)) - 1; }

Angle reduce_large(Value a) {
  const Values turns = quarter_turns(a);
  const Value high = turns[0] + (int64_t{1} << 61);  // rounds to the nearest quarter
  const Value low = turns[1];
  const Wide sum =
      exact_sum(as_fraction(high << 2) - 0.5, as_fraction((high << 54) | (low >> 10)) * 0x1p-52);
  const Wide r = wide_product({sum.high, mul_add(as_fraction(low << 42), 0x1p-104, sum.low)},
                              {like(a, kHalfPiF64[0]), like(a, kHalfPiF64[1])});
  return {r.high + r.low, high >> 62};
}

/// `magnitude` must have no sign bit. Infinity gives NaN.
Angle reduce(Value magnitude) {
  const Value a = convert(magnitude, Scalar::f64);
  const Angle small = reduce_small(a, magnitude.scalar());
  const Value is_large = (magnitude >= kLargeAngle) & (magnitude < kInfinity);
  const Values angle = a.builder->branch(
      any(is_large),
      [&] {
        const Angle large = reduce_large(a);
        return Values{select(is_large, large.r, small.r),
                      select(is_large, large.quarters, small.quarters)};
      },
      [&] { return Values{small.r, small.quarters}; });
  return {convert(angle[0], magnitude.scalar()),
          convert(angle[1], is_f32(magnitude) ? Scalar::i32 : Scalar::i64)};
}

Value sine(Angle angle) {
  const auto [r, quarters] = angle;
  const Value z = r * r;
  const Value odd = mul_add(r * z, polynomial(z, for_type(r, kSinF32, kSinF64)), r);
  const Value even = mul_add(z, polynomial(z, for_type(r, kCosF32, kCosF64)), 1);
  return times_sign(select(equal(quarters & 1, 0), odd, even),
                    from_bits(quarters << (bit_width(r.scalar()) - 2)));
}

}  // namespace

Value sin(Value x) { return times_sign(sine(reduce(abs(x))), x); }

Value cos(Value x) {
  const Angle angle = reduce(abs(x));
  return sine({angle.r, angle.quarters + 1});
}

}  // namespace brz::kir
