#pragma once

#include "ir/graph.h"

namespace brz {

/// Where neighbouring matrices in the batch of a dot have the same right operand, as the heads of
/// grouped-query attention do, joins their rows. Then that operand is packed and read once.
bool share_right_operands(Graph& graph);

}  // namespace brz
