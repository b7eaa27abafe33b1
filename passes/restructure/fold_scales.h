#pragma once

#include "ir/graph.h"

namespace brz {

/// Folds per-channel constants that follow a product with constant weights, such as a batch norm,
/// into those weights and one bias:
///
///     (conv(x, w) + b) * s + t     becomes     conv(x, w * s) + (b * s + t)
bool fold_scales(Graph& graph);

}  // namespace brz
