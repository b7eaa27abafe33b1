// Random windows for convolutions and pooling.
#pragma once

#include "tests/support/random/generator.h"

namespace brz::testing {

struct Window {
  Ints sizes;
  Sliding sliding;
  /// Whether some position may see nothing but padding.
  bool may_be_empty = false;

  /// Adds an axis along which the window moves, and always has at least one position.
  void slide_along(Generator& g, const Size& extent);
  void skip_axis();
  double taps() const;
};

}  // namespace brz::testing
