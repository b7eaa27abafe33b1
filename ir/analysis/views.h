// Questions about a chain of views.
#pragma once

#include "ir/graph.h"

namespace brz {

/// The value that `x` is a view of, or `x` itself.
Value under_views(Value x);

/// Whether `x` is 16-bit floats cast to another type, or a view of such.
bool is_widened(Value x);

/// Whether `value` has just one use in the region, and so has each value that it is a view of.
bool is_only_use(const Region& region, Value value);

}  // namespace brz
