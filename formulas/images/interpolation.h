// Resizing of tensors by interpolation, one axis at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formulas/integers.h"

namespace brz {

/// The attributes of a `resize` node, whose choices have the order of these enumerations.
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
  Value scale;                        // an f64 scalar
  std::optional<double> known_scale;  // its value, where that is known at import
  bool is_ratio = false;              // whether it is a ratio of sizes, or else was given as f32
  Value crop;                         // f32[2]: a crop's start and end, as fractions

  /// A product with the scale or a quotient by it, without the error of the scale's own rounding,
  /// which would decide between two elements or two sizes.
  Value settled(Value number) const;
};

/// A composite, except that an axis whose elements are only repeated becomes a broadcast.
Value resize(Value x, const std::vector<ResizedAxis>& axes, const Interpolation& how);

/// Each output position on an axis as a weighted sum of input positions.
struct AxisTaps {
  Value indices;  // i64[outputs, taps], which never fall along either axis
  Value weights;  // of the same shape

  Value apply(Value x, int64_t axis) const;
  /// The taps that carry a gradient back to an input of this size. `as_size` is like `to_size`.
  AxisTaps transposed(const Size& input_size, const std::function<Size(Value)>& as_size) const;
};

/// A position as an i64 index, moved into an axis of this size.
Value clamped_index(Value position, const Size& size);

}  // namespace brz
