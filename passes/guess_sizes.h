#pragma once

#include "ir/graph.h"
#include "ir/size/typical_sizes.h"

namespace brz {

/// Guesses the sizes of a graph's inputs from what the graph does with them. Its passes and its
/// code generation must run under one and the same guess.
///
/// Nobody builds a layer for a tensor that has shrunk to nothing. So a length that strides divide
/// by 320 is some thousands, and the side of an image that they divide by 32 some hundreds.
TypicalSizes guess_sizes(const Graph& graph);

}  // namespace brz
