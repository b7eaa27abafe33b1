// The forms of log that pow builds on. Both take positive, finite f64 values.
#pragma once

#include "compiler/kernel/math/floats.h"

namespace brz::kir {

/// Accurate to 37 bits, for a normal `x`.
Value short_log(Value x);

/// Accurate to 63 bits.
Wide wide_log(Value x);

}  // namespace brz::kir
