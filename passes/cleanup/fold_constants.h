#pragma once

#include "ir/graph.h"

namespace brz {

/// Replaces what depends on constants alone with its value, as the interpreter computes it.
///
/// It never builds a large constant, nor one much larger than those it came from: kernels compute
/// a broadcast or a mask faster than they load it, and large weights are transformed at load.
/// A node that fails, such as a gather out of range, is left to fail if it ever runs.
bool fold_constants(Graph& graph);

}  // namespace brz
