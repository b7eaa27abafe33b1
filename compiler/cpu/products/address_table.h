// A kernel that slides a window lists where each pixel's channels start, so that its inner loop
// needs neither a division nor a test for padding.
#pragma once

#include <functional>

#include "compiler/kernel/elements.h"

namespace brz {

/// So many entries are written at once.
inline constexpr int kTableLanes = 4;

/// The pixels from `begin` to `end`, which differ only on their last axis.
struct PixelLine {
  /// What line `number` has of the pixels from `first` to `stop`.
  PixelLine(const Site& site, Size axis, kir::Value number, kir::Value first, kir::Value stop);

  Size length;       // of that axis
  kir::Value start;  // the number of the pixel that is first on it
  kir::Value begin;
  kir::Value end;
};

struct PixelPlace {
  Location location;
  Shape conditions;  // for not being padding
};

/// Writes the entries of the line's pixels, and repeats the last one at least up to `stop`. So it
/// may write entries of the next line, which then writes them again. `entries` is the address of
/// that of `line.begin`, `zeros` stands for padding, and `place_of` gets a position on the axis.
void list_addresses(KernelFrame& frame, const Site& site, const PixelLine& line, kir::Value stop,
                    kir::Value entries, kir::Value zeros,
                    const std::function<PixelPlace(Site&, const Size&)>& place_of);

}  // namespace brz
