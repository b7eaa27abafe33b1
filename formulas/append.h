// Writes new rows into a tensor that grows from call to call, as a key-value cache does.
#pragma once

#include "ir/builder.h"

namespace brz {

/// The attributes of an `append` node.
struct Appending {
  int64_t axis;
  Size kept;    // the part of `x` that counts
  Size length;  // of the result, which has zeros after the kept part
};

/// `x` with `rows` written after its kept part, or with i64 `starts` from `starts[b]` on, for each
/// position `b` of axis 0. If `x` has more room than `length`, so has the result, and nothing may
/// read that.
Value append(Value x, Value rows, Value starts, const Appending& how);

}  // namespace brz
