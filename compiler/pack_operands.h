#pragma once

#include "compiler/target.h"
#include "ir/graph.h"

namespace brz {

/// Lays the operands of dots and convolutions out as their kernels want them.
///
/// For a CPU, the right operand is cut into panels as wide as the register tile, each contiguous in
/// memory. That takes no op of its own: a `copy` stores the panels, and views show them as the
/// matrix again,
///
///     w -> pad -> reshape -> transpose -> copy -> transpose -> reshape -> slice -> dot
///
/// so the interpreter can run any of it, the copy of a weight is made once at load, and the copy of
/// an activation fuses into the kernel that computes it.
bool pack_operands(Graph& graph, const HostTarget& target);

}  // namespace brz
