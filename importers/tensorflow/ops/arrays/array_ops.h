// The array ops that the ops on variables are built from.
#pragma once

#include <optional>

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// `GatherV2`. Both numbers may count from the end.
Value gather_with_batches(Value params, Value indices, int64_t axis, int64_t batch_dims);

/// The last axis of `indices` holds positions on the first axes of `data`. Without `combine`, the
/// updates replace what is there.
Value scatter_nd(Value data, Value indices, Value updates, std::optional<Op> combine);

/// `data` with `update` broadcast over the slice that the node's inputs 1 to 3 and masks select.
Value update_strided_slice(const TfNode& node, Value data, Value update);

}  // namespace brz::tf
