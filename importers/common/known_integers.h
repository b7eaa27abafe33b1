// Finds out which elements of a shape-like operand are known at import.
#pragma once

#include "formulas/integers.h"
#include "importers/common/evaluator.h"

namespace brz {

/// The elements of a small tensor of static shape, as scalars. It looks through concatenation and
/// views, so that one element being computed at run time does not hide the others.
Values elements_of(Value value);

/// Likewise for an integer tensor.
Integers integers_of(Value value, Evaluator& evaluator);

}  // namespace brz
