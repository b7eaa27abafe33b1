// Relatives of the error function and of the gamma function, for f32 and f64.
#pragma once

#include "ir/builder.h"

namespace brz {

/// 1 - erf(x), with its relative accuracy in the tail.
Value complementary_erf(Value x);
Value inverse_erf(Value x);
/// The inverse of the standard normal distribution function.
Value normal_quantile(Value p);

// These compute in f64, since they subtract terms that are larger than the result.
/// Of the gamma function's magnitude.
Value log_gamma(Value x);
/// Minus infinity at 0, and NaN at the other poles.
Value digamma(Value x);
/// The derivative of `digamma` of this order, which is a whole number. Order 0 is NaN at every
/// pole.
Value polygamma(Value order, Value x);
/// The sum of (q + k) ^ -s over k = 0, 1, ...
Value hurwitz_zeta(Value s, Value q);

}  // namespace brz
