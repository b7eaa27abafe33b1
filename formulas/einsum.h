// Einstein summation, as a chain of matrix products.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace brz {

/// NumPy's einsum: letters, an ellipsis, repeated letters, and an output that may be left out.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace brz
