// A mixture of experts, in which a call runs only the experts that its rows have chosen.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace brz {

/// Which of `scores[rows, experts]` are the `count` highest of their row. Of equals, the earlier.
Value among_highest(Value scores, int64_t count);

/// Maps some rows, and the number of the expert that they have chosen, to as many rows.
using Expert = std::function<Value(Value rows, const Size& number)>;

/// For each row of `x`, the sum of what its `chosen` experts make of it, weighed by `shares`. Both
/// are `[rows, experts]`, and the result has the shape of `x`.
Value mix_experts(Value x, Value chosen, Value shares, const Expert& expert);

}  // namespace brz
