#pragma once

#include "ir/graph.h"

namespace brz {

/// Pools a large window one axis at a time: 31 + 31 steps for each output in place of 31 x 31.
bool separate_windows(Graph& graph);

}  // namespace brz
