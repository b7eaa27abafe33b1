// The ways of writing a `fusion` node as kernels for a GPU.
#pragma once

#include "compiler/gpu/ptx_target.h"
#include "compiler/gpu/variants.h"

namespace brz::gpu {

/// What schedules know of the GPU.
struct Target {
  Target(const GpuTarget& gpu, bool may_round_to_tf32);

  bool uses_tensor_cores(DType dtype) const;

  PtxTarget ptx;
  bool allow_tf32;
  /// Its multiprocessors: a constant, or an expression over kProcessorsSymbol.
  Size processors;
};

/// Picks the schedule that suits the fusion.
Variants schedule_fusion(const Node& fusion, const Target& target);

/// Maps take a thread per vector of elements. Reductions take a team of threads per row, or several
/// blocks where the rows are few and long.
Variants schedule_rows(const Node& fusion, const Target& target);
/// How many elements each thread of that schedule loads at once.
int lanes_in_rows(const Node& fusion);

/// A block computes one tile of a dot or a convolution, or a part of its depth.
Variants schedule_product(const Node& fusion, const Node& product, const Target& target);
/// The bytes in the narrowest load of an operand that `schedule_product` would make.
int64_t narrowest_load(const Node& product);

Variants schedule_attention(const Node& fusion, const Node& composite, const Target& target);
Variants schedule_append(const Node& fusion, const Node& append, const Target& target);
Variants schedule_scan(const Node& fusion, const Target& target);

/// A scatter, or a concat that adds to the end of a loop's carried value. Both can work in place.
Variants schedule_update(const Node& fusion);

}  // namespace brz::gpu
