// Resizing of tensors by interpolation, one axis at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace brz {

struct Interpolation {
  enum class Filter : uint8_t { nearest, linear, cubic };
  /// Where an output position lies in the input. The names are ONNX's.
  enum class Mapping : uint8_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    tf_half_pixel_for_nn,
    tf_crop_and_resize,
  };
  enum class Rounding : uint8_t { half_down, half_up, down, up, up_if_shrinking };

  Filter filter = Filter::nearest;
  Mapping mapping = Mapping::half_pixel;
  Rounding rounding = Rounding::half_down;  // of the nearest filter
  float cubic_coefficient = -0.75F;
  bool antialias = false;
  bool exclude_outside = false;
  float extrapolation = 0;  // the value outside a crop
};

struct ResizedAxis {
  int64_t axis;
  Size size;
  Value scale;                       // an f32 scalar
  std::optional<float> known_scale;  // its value, where that is known at import
  Value crop;                        // f32[2]: a crop's start and end, as fractions
};

/// A composite, except that an axis whose elements are only repeated becomes a broadcast.
Value resize(Value x, const std::vector<ResizedAxis>& axes, const Interpolation& how);

}  // namespace brz
