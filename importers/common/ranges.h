// Evenly spaced numbers, which the ops of several formats share.
#pragma once

#include "importers/common/rule_inputs.h"

namespace brz {

/// The node's three inputs are the start, the limit and the step.
Value range_of(const RuleInputs& node);

/// Whether each index equals each of 0 to `depth - 1`, which lie along a new axis.
Value is_class(Value indices, const Size& depth, int64_t axis);

}  // namespace brz
