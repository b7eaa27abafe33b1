// The ways of writing a `fusion` node as kernels for a GPU.
#pragma once

#include "compiler/gpu/ptx_target.h"
#include "compiler/gpu/variants.h"

namespace brz::gpu {

/// What schedules know of the GPU.
struct Target {
  Target(const GpuTarget& gpu, bool may_round_to_tf32);

  PtxTarget ptx;
  bool allow_tf32;
  /// Its multiprocessors: a constant, or an expression over kProcessorsSymbol.
  Size processors;
};

/// Picks the schedule that suits the fusion.
Variants schedule_fusion(const Node& fusion, const Target& target);

/// Maps take a thread per vector of elements. Reductions take a team of threads per row, which
/// joins its totals through shuffles and shared memory.
Kernel schedule_rows(const Node& fusion);

/// A block computes one tile of a dot or a convolution, from tiles of the operands that it stages
/// in shared memory. A convolution's left operand is gathered on the way, and is never stored.
Kernel schedule_product(const Node& fusion, const Node& product, bool use_tensor_cores);

Kernel schedule_scan(const Node& fusion);
Kernel schedule_scatter(const Node& fusion);

}  // namespace brz::gpu
