// The ways of writing a `fusion` node as a kernel for a CPU.
#pragma once

#include <optional>

#include "compiler/kernel/frame.h"
#include "compiler/target.h"

namespace brz {

/// Asks for a kernel whose work items are the rows of its result: the places on all axes but the
/// last. Each call gets a range within one matrix of a product's batch.
struct RowRanges {
  int64_t most_rows;
  /// A range starts on a multiple of this, and ends on one or with its matrix.
  int64_t granule;
  bool reads_from_cache = false;  // whether the stage before has just made its left operand
  bool writes_to_cache = false;
};

/// Whether a composite of the model stays whole, to be compiled by a schedule of its own.
bool has_cpu_kernel(const Node& composite, const HostTarget& target);

/// Picks the schedule that suits the fusion, or a few among which the real sizes choose.
Kernels schedule_kernels(const Node& fusion, const HostTarget& target);

/// A map, or passes over rows: see RowPasses.
Kernel schedule_rows(const Node& fusion, const HostTarget& target,
                     const std::optional<RowRanges>& ranges = {});

/// A dot or a convolution in register tiles. The rest of the fusion is its epilogue.
Kernel schedule_product(const Node& fusion, const Node& product, const HostTarget& target,
                        const std::optional<RowRanges>& ranges = {});
/// The same for a composite that `winograd_conv` made.
Kernel schedule_winograd(const Node& fusion, const Node& conv, const HostTarget& target);

/// A `weight_gradient` with a `part`: see gradients/weight_gradients.h.
Kernel schedule_weight_gradient(const Node& fusion, const Node& gradient, const HostTarget& target);
/// What that does with a depthwise one.
Kernel schedule_depthwise_gradient(const Node& fusion, const Node& gradient,
                                   const HostTarget& target);

/// A `fused_attention` node, with a special case for few queries.
Kernels schedule_attention(const Node& fusion, const Node& composite, const HostTarget& target);

/// An `attention_gradient` node.
bool suits_attention_gradient_schedule(const Node& gradient, const HostTarget& target);
Kernel schedule_attention_gradient(const Node& fusion, const Node& gradient,
                                   const HostTarget& target);

/// The other depthwise convolutions are computed like poolings, by `schedule_rows`.
bool suits_depthwise_schedule(const Node& conv, const HostTarget& target);
Kernel schedule_depthwise(const Node& fusion, const Node& conv, const HostTarget& target);

bool suits_tree_schedule(const Node& forest, const HostTarget& target);
Kernel schedule_trees(const Node& fusion, const Node& forest, const HostTarget& target);

/// A `packed_product`, with special cases for one row and for few.
Kernels schedule_packed_product(const Node& fusion, const Node& product, const HostTarget& target);

/// An `append`, with a special case for a result that lies where its operand does.
Kernels schedule_append(const Node& fusion, const Node& append, const HostTarget& target);

Kernel schedule_scan(const Node& fusion, const HostTarget& target);
/// A scatter or an append. It copies the operand that it updates, unless its result lies there.
Kernel schedule_update(const Node& fusion, const HostTarget& target);

}  // namespace brz
