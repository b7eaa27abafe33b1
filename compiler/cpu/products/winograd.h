// Winograd's convolution, which makes a tile of outputs with fewer multiplications: 36 in place of
// 144 for 4 by 4 outputs of a 3 by 3 window. Inputs and weights are taken as polynomials, evaluated
// at a few points, and multiplied there; the outputs are interpolated from the products.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/cpu/products/product_tile.h"

namespace brz {

struct WinogradAxis {
  int64_t outputs;  // of a tile
  int64_t taps;
  int64_t dilation;
  int64_t low;

  int64_t points() const { return outputs + taps - 1; }
  /// The points are 0, each of these and its negative, and infinity.
  std::span<const double> pairs() const;
  /// With a dilation, that many tiles interleave.
  Size tile_count(const Size& size) const {
    return ceil_div(ceil_div(size, dilation), outputs) * dilation;
  }
};

struct WinogradPlan {
  std::vector<WinogradAxis> axes;
  Tile tile;  // whose rows are tiles of outputs

  /// From the attributes of a composite that `winograd_conv` made.
  static WinogradPlan of(const Node& composite);
  int64_t points() const;
};

/// Nothing if the convolution is faster as it is, or its constant weights promise exact results.
std::optional<WinogradPlan> plan_winograd(const Node& conv, const HostTarget& target);

/// For a composite of `winograd_conv` with symbolic sizes: a size that is not negative where the
/// direct way is faster. It reads fewer weights, and wastes nothing on a dilation's half-empty
/// tiles. Nothing if there is too little to gain.
std::optional<Size> advantage_of_direct_way(const Node& composite);

/// A composite that takes the input, the weights at the points, `[panel, point, channel, column]`,
/// and `panels`: the weights in that layout, with the taps in place of the points.
Value winograd_conv(const Node& conv, const WinogradPlan& plan, Value input, Value panels);

}  // namespace brz
