// Finds elements among constant keys.
#pragma once

#include "ir/builder.h"

namespace brz {

/// For each element of `x`, the i64 position of the last key that equals it, or else the number of
/// keys. NaNs equal each other. Numbers are found by a binary search, which is compiled.
Value position_among(const Tensor& keys, Value x);

/// `table[positions]`, for a table of integers.
Value look_up(const Ints& table, Value positions);

}  // namespace brz
