// Conversions between any two element types. Those of narrow numbers are formulas on their bits, so
// every back end compiles them.
#pragma once

#include <cstdint>

#include "ir/builder.h"

namespace brz {

enum class Rounding : uint8_t { up, down, nearest };

struct Narrowing {
  /// Whether what is too large for an 8-bit float gives its largest number, or else infinity or
  /// NaN.
  bool saturate = true;
  /// To a power of two, for f8e8m0. The nearest of two is the larger.
  Rounding rounding = Rounding::up;
};

/// Like `cast`. A narrow float is rounded once, ties to even. A narrow integer keeps an integer's
/// low bits, and is 0 for a float that is out of its range, as in ml_dtypes.
Value convert(Value x, DType dtype, Narrowing narrowing = {});

/// A narrow number as f32, i8 or u8, which hold it exactly, and anything else as it is.
Value decode_narrow(Value x);

}  // namespace brz
