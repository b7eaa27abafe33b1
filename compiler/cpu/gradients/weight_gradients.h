// Products whose depth runs over the pixels or rows of both operands, as that of a weight's
// gradient does. Their kernel reads the operands as they lie, so neither is transposed or packed
// first. A depthwise convolution has a kernel of its own for that.
//
// The `weight_gradient` that it takes has a `part`: it gives a sum for each run of that many
// pixels, on a new first axis. Those are a dot's batch, or else let many threads share a small
// result.
#pragma once

#include "compiler/cpu/products/product_tile.h"

namespace brz {

/// Whether a `weight_gradient` of the model is better off with that kernel than as a convolution.
bool suits_gradient_schedule(const Node& gradient, const HostTarget& target);

/// For a node that suits.
Value gradient_in_parts(const Node& gradient, const HostTarget& target);

/// The dot of these, if `left` is a transpose and the kernel suits. Otherwise null.
Value dot_as_gradient(Value left, Value right, const HostTarget& target);

/// A work item makes all taps of that many channels and columns, for one part.
struct GradientBlocks {
  /// The largest. Each block copies its rows and columns of both operands, so few are fastest.
  GradientBlocks(int64_t taps, int64_t all_channels, int64_t all_columns, DType dtype,
                 const HostTarget& target);

  int64_t count() const { return channel_blocks * column_blocks; }
  /// The numbers of blocks of channels and of columns that give each thread some work.
  Shape counts_for_threads(const Size& parts) const;

  Tile tile;  // whose rows are channels
  int64_t tiles;
  int64_t panels;
  int64_t channel_blocks = 1;
  int64_t column_blocks = 1;

  int64_t most_tiles() const { return (tiles + channel_blocks - 1) / channel_blocks; }
  int64_t most_panels() const { return (panels + column_blocks - 1) / column_blocks; }

 private:
  /// Halves the longer side. False if neither is longer than `least` elements.
  bool cut(int64_t least);
};

}  // namespace brz
