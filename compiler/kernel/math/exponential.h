// The forms of exp that pow builds on.
#pragma once

#include "compiler/kernel/math/floats.h"

namespace brz::kir {

/// exp(x) of an f64, accurate enough for an f32 result.
Value short_exp(Value x);

/// exp(x) of an f64, accurate enough that a representable result is exact.
Value wide_exp(Wide x);

}  // namespace brz::kir
