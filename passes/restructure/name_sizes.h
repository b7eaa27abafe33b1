#pragma once

#include "ir/graph.h"

namespace brz {

/// Gives a symbol of its own to each size that is a long formula of the inputs' sizes. Otherwise
/// each kernel would compute the formula for itself, and a sum of 300 inputs of unknown sizes would
/// take code for 300 * 300 / 2 of them.
///
///     f32[broadcast(a, b, ... y)]         s = bind_size(broadcast(a, b, ... y))    f32[s]
///     f32[broadcast(a, b, ... y, z)]      t = bind_size(broadcast(s, z))           f32[t]
///
/// Likewise a concat whose size is a long sum gets its parts under names.
bool name_long_sizes(Graph& graph);

}  // namespace brz
