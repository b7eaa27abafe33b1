// The ways of writing a `fusion` node as a kernel for a GPU. A work item is a block of threads.
#pragma once

#include "compiler/gpu/ptx_target.h"
#include "compiler/kernel/frame.h"

namespace brz::gpu {

/// Picks the schedule that suits the fusion.
Kernel schedule_kernel(const Node& fusion, const PtxTarget& target, bool allow_tf32);

/// Maps take a thread per vector of elements. Reductions take a team of threads per row, which
/// joins its totals through shuffles and shared memory.
Kernel schedule_rows(const Node& fusion);

/// A block computes one tile of a dot or a convolution, from tiles of the operands that it stages
/// in shared memory. A convolution's left operand is gathered on the way, and is never stored.
Kernel schedule_product(const Node& fusion, const Node& product, bool use_tensor_cores);

Kernel schedule_scan(const Node& fusion);
Kernel schedule_scatter(const Node& fusion);

}  // namespace brz::gpu
