// Numbers that are quantized in blocks, each of which has a scale of its own.
#pragma once

#include "ir/builder.h"

namespace brz {

/// A parameter with one entry for each block on `axis`, repeated for the `length` elements there.
Value over_blocks(Value parameter, int64_t axis, int64_t block, const Size& length);

/// The first `count` codes that the bytes on the last axis hold, the first in the lowest bits.
Value unpacked_codes(Value bytes, int64_t bits, const Size& count);

/// A product may round its left operand in groups of this many. That is closer than in the weights'
/// own blocks, which hold 32 or more, and costs a tenth more.
inline constexpr int64_t kRoundedGroup = 16;

/// ONNX Runtime's accuracy level 4 allows the rounding, and does not ask for it. Beside wider codes
/// it would gain nothing.
inline bool gains_by_rounding(int64_t accuracy_level, int64_t bits) {
  return accuracy_level == 4 && bits <= 4;
}

/// f32 rows of whole groups, each rounded to 255 even steps.
Value rounded_to_bytes(Value x);

}  // namespace brz
