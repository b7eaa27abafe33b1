#include "compiler/cpu/gradients/weight_gradients.h"

#include <algorithm>

#include "compiler/kernel/frame.h"
#include "compiler/kernel/panels.h"
#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"

namespace brz {
namespace {

constexpr int64_t kWantedItems = 32;
/// Storing and adding the sums of a part takes as long as multiplying some 20 pixels.
constexpr int64_t kFewestPixels = 1024;
/// A depthwise kernel takes longer for a pixel, and has few blocks of channels for threads to
/// share.
constexpr int64_t kFewestDepthwisePixels = 128;
constexpr int64_t kItemsPerThread = 2;
/// A smaller block would spend its time on finding and packing its operands.
constexpr int64_t kLeastBlockSide = 32;
/// With fewer channels, a tile has too few rows.
constexpr int64_t kFewestChannels = 8;
constexpr int64_t kMostTaps = 128;

bool suits(Value x, Value gradient, const Shape& window) {
  if ((x.dtype() != DType::f32 && x.dtype() != DType::f64) ||
      !is_static(joined(window, {x.dim(-1), gradient.dim(-1)}))) {
    return false;
  }
  const int64_t taps = element_count(window).constant();
  return x.dim(-1).constant() >= kFewestChannels && gradient.dim(-1).constant() > 1 && taps >= 1 &&
         taps <= kMostTaps;
}

/// Over few rows, a wide layer's operands are cheap to copy. A dot then does better, since it
/// stores each tile while it multiplies the next.
bool is_mostly_result(Value x, Value gradient) {
  constexpr int64_t kFewRows = 256;
  constexpr int64_t kManyUses = 360;  // of each element that is copied
  const int64_t channels = x.dim(-1).constant();
  const int64_t columns = gradient.dim(-1).constant();
  return estimate(x.dim(1)) <= kFewRows && channels * columns >= kManyUses * (channels + columns);
}

/// `x` with its last two axes swapped, and without a transpose on the way that could be stored.
Value untransposed(Value x) {
  if (x.op() != Op::transpose) return move_axis(x, -1, -2);
  Ints order = x.node->integers("permutation");
  std::swap(order[order.size() - 2], order.back());
  return transpose(x.node->operands.front(), order);
}

Size count_parts(Value x, Value gradient, const Windows& windows, int64_t groups,
                 const HostTarget& target) {
  const Size pixels = element_count(outer_shape(gradient));
  if (groups > 1) return max(min(kWantedItems, floor_div(pixels, kFewestDepthwisePixels)), 1);
  const GradientBlocks blocks(element_count(windows.window).constant(), x.dim(-1).constant(),
                              gradient.dim(-1).constant(), x.dtype(), target);
  return max(min(ceil_div(kWantedItems, blocks.count()), floor_div(pixels, kFewestPixels)), 1);
}

Value summed_in_parts(Value x, Value gradient, const Windows& windows, int64_t groups,
                      const HostTarget& target) {
  const Size pixels = element_count(outer_shape(gradient));
  const Size parts = count_parts(x, gradient, windows, groups, target);
  const Value sums = partial_weights_gradients(with_plain_rows(x), with_plain_rows(gradient),
                                               windows, groups, parts, ceil_div(pixels, parts));
  return parts == 1 ? reshape(sums, row_shape(sums)) : reduce(sums, Op::add, {0});
}

}  // namespace

GradientBlocks::GradientBlocks(int64_t taps, int64_t all_channels, int64_t all_columns, DType dtype,
                               const HostTarget& target)
    : tile(choose_tile(all_channels, all_columns, dtype, target, LastRows::own_tile)),
      tiles((all_channels + tile.rows - 1) / tile.rows),
      panels((all_columns + tile.columns() - 1) / tile.columns()) {
  const int64_t tile_bytes = taps * tile.rows * tile.columns() * byte_width(dtype);
  while (most_tiles() * most_panels() * tile_bytes > target.l2_bytes * 5 / 4) {
    if (!cut(0)) break;
  }
}

bool GradientBlocks::cut(int64_t least) {
  const int64_t height = tiles >= 2 * channel_blocks ? most_tiles() * tile.rows : 0;
  const int64_t width = panels >= 2 * column_blocks ? most_panels() * tile.columns() : 0;
  if (std::max(height, width) <= least) return false;
  (height >= width ? channel_blocks : column_blocks) *= 2;
  return true;
}

Shape GradientBlocks::counts_for_threads(const Size& parts) const {
  // An odd number of items would leave one of two threads idle at the end.
  const Size wanted =
      max(ceil_div(kItemsPerThread * KernelFrame::threads(), max(parts, 1)), 1 + mod(parts, 2));
  Shape counts = {channel_blocks, column_blocks};
  GradientBlocks smaller = *this;
  for (GradientBlocks larger = smaller; smaller.cut(2 * kLeastBlockSide); larger = smaller) {
    const Size is_cut = min(max(wanted - larger.count(), 0), 1);
    counts[0] += is_cut * (smaller.channel_blocks - larger.channel_blocks);
    counts[1] += is_cut * (smaller.column_blocks - larger.column_blocks);
  }
  return counts;
}

bool suits_gradient_schedule(const Node& gradient, const HostTarget& target) {
  const Value x = gradient.operands[0];
  const int64_t groups = gradient.integer("groups");
  const bool is_depthwise = x.dim(-1) == groups && gradient.operands[1].dim(-1) == groups &&
                            groups * byte_width(x.dtype()) >= target.vector_bytes;
  return (groups == 1 || is_depthwise) &&
         suits(x, gradient.operands[1], windows_of_gradient(gradient).window);
}

Value gradient_in_parts(const Node& gradient, const HostTarget& target) {
  if (!gradient.sizes("part").empty()) return {};
  return summed_in_parts(gradient.operands[0], gradient.operands[1], windows_of_gradient(gradient),
                         gradient.integer("groups"), target);
}

Value dot_as_gradient(Value left, Value right, const HostTarget& target) {
  if (left.rank() != right.rank() || has_plain_rows(left) ||
      !(has_plain_rows(left, -2) || (left.rank() == 2 && left.op() == Op::transpose))) {
    return {};
  }
  const Size& depth = right.dim(-2);
  const Shape batch = sub_shape(right.shape(), 0, right.rank() - 2);
  const Value x = reshape(untransposed(left), {element_count(batch), depth, left.dim(-2)});
  const Value gradient = reshape(right, {element_count(batch), depth, right.dim(-1)});
  const Windows windows{{1}, {{1}, {1}, {0}, {0}}, {depth}, {depth}};
  if (!suits(x, gradient, windows.window) || is_mostly_result(x, gradient)) return {};
  const Value sums = batch.empty()
                         ? summed_in_parts(x, gradient, windows, 1, target)
                         : partial_weights_gradients(with_plain_rows(x), with_plain_rows(gradient),
                                                     windows, 1, element_count(batch), depth);
  return reshape(sums, joined(batch, {left.dim(-2), right.dim(-1)}));
}

}  // namespace brz
