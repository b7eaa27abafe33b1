// Where the operands of a `weight_gradient` lie for a group of neighbouring pixels: the address of
// each tap's channels in the input, and that of the pixel's gradient.
#pragma once

#include "compiler/cpu/products/address_table.h"

namespace brz {

class PixelTable {
 public:
  /// `part` is the variable that numbers the node's parts. A group has up to `most_pixels`.
  PixelTable(KernelFrame& frame, const Node& node, Size part, int64_t most_pixels);

  const Shape& window() const { return window_; }
  int64_t taps() const { return element_count(window_).constant(); }
  const Size& part_length() const { return node_.sizes("part").front(); }

  /// Lists one group after another of the part that `site` is at. `body` gets the number of its
  /// pixels, and whether it is the first. A part without pixels has one empty group.
  void for_groups(const Site& site, const std::function<void(kir::Value, kir::Value)>& body) const;

  /// A tap in the padding gives the address of zeros. `pixel` counts within the group, and may be
  /// up to `kOverrun` past its end, which gives an address that is only fit to prefetch.
  kir::Value input(kir::Value tap, kir::Value pixel) const;
  kir::Value gradient(kir::Value pixel) const;
  static constexpr int64_t kOverrun = kTableLanes;

 private:
  kir::Value entry(kir::Value row, kir::Value pixel) const;
  void fill_line(const Site& site, kir::Value line, kir::Value first, kir::Value end) const;

  KernelFrame& frame_;
  const Node& node_;
  Size part_;
  int64_t most_pixels_;
  Shape window_;
  Shape pixels_;  // the batch and the places
  // A row for each tap, and a last one for the gradient.
  kir::Value table_;
  kir::Value zeros_;
};

}  // namespace brz
