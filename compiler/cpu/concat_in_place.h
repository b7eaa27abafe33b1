// Lets the kernels that make the parts of a concat write straight into its memory, where the parts
// lie side by side on the last axis, as the channels of a convolutional network do.
//
//     a = fusion(x)                  a = fusion(x, embeds)   : its result, padded to the whole
//     b = fusion(a)          =>      b = fusion(a, embeds)   : reads a slice of `a`
//     c = fusion(a, b): concat       c = fusion(a, b, placed): concat of their slices
//
// That is a graph like any other, which the interpreter can run. But nothing reads the padding, so
// the kernels do not write it, the memory plan gives all three one buffer, and the last kernel
// copies only the parts that are not `placed`.
#pragma once

#include <memory>

#include "compiler/cpu/schedules.h"

namespace brz {

bool write_concats_in_place(Graph& graph);

/// A copy of a fusion that `embeds` results, for a schedule to write: its results lack their
/// padding, and its attributes `starts` and `pitches` say where their rows go.
std::unique_ptr<Node> without_padding(const Node& fusion);

/// For a fusion with `placed` operands.
Kernel schedule_other_parts(const Node& fusion, const HostTarget& target);

}  // namespace brz
