#pragma once

#include "ir/graph.h"

namespace brz {

/// Turns PyTorch's spelling of a group norm into the composite:
///
///     x[n, c, h, w] -> reshape [n, groups, c * h * w / groups] -> instance_norm -> reshape
///
/// Those reshapes join channels with pixels, so they would keep `x` from staying channels-last.
bool recognize_group_norms(Graph& graph);

}  // namespace brz
