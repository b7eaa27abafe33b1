// The elements of a random graph's inputs and constants.
#pragma once

#include "tests/support/random_graph.h"

namespace brz::testing {

Tensor draw_elements(Random& random, DType dtype, const Ints& dims, const InputDomain& domain);

}  // namespace brz::testing
