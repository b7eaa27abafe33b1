#pragma once

#include "ir/graph.h"

namespace brz {

/// The gradient of a recurrence adds a shallow product to a large sum in each trip, so it mostly
/// moves that sum through memory. This collects the operands of some trips, and multiplies them at
/// once. Unlike one product after the loop, that takes no more memory for a longer loop.
///
///     while (c) {                       while (c) {
///       sum += transpose(a) * b    =>     for (k = 0; c && k < K; ++k) { as[k] = a; bs[k] = b }
///     }                                   sum += transpose(as[:k]) * bs[:k]
///                                       }
///
/// A sum over the batch of a product becomes one deep product too.
bool batch_summed_products(Graph& graph);

}  // namespace brz
