#pragma once

#include "ir/graph.h"

namespace brz {

/// Where a loop multiplies one row of a sequence after another by the same weights, as a recurrent
/// network does with its inputs, multiplies all rows before the loop. Then the weights are read
/// once, and not once in each trip.
bool hoist_products(Graph& graph);

}  // namespace brz
