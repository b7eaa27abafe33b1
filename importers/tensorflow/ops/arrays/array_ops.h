// The array ops that other ops are built from.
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

/// The block's sizes, and how much is padded or cropped before and after each axis of the input.
struct Blocks {
  Shape block;
  Shape low;
  Shape high;

  int64_t axes() const { return std::ssize(block); }
};

/// Of a SpaceToBatch or a BatchToSpace.
Blocks blocks_of(const TfNode& node);

}  // namespace brz::tf
