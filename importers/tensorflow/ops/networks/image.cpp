// Colors of images.
#include "importers/tensorflow/ops/networks/image.h"

#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

struct Hsv {
  Value hue;  // in turns
  Value saturation;
  Value value;
};

Values three_channels(const TfNode& node) {
  const Value x = widen(node.input_of_min_rank(0, 1));
  return cut_into(with_shape(x, joined(outer_shape(x), {3})), -1, {1, 1, 1});
}

Value as_image(const TfNode& node, const Values& channels) {
  return cast(concat(channels, -1), node.input(0).dtype());
}

Hsv to_hsv(const Values& rgb) {
  const Value red = rgb[0];
  const Value green = rgb[1];
  const Value blue = rgb[2];
  const Value value = maximum(maximum(red, green), blue);
  const Value range = value - minimum(minimum(red, green), blue);
  const Value sixths =
      select(equal(red, value), (green - blue) / range,
             select(equal(green, value), (blue - red) / range + 2, (red - green) / range + 4));
  const Value hue = select(range > 0, sixths / 6, 0);
  return {select(hue < 0, hue + 1, hue), select(value > 0, range / value, 0), value};
}

/// The colors of a hue, where the strongest is `value` and the weakest is `range` below it.
Values to_rgb(Value hue, Value value, Value range) {
  const Value sixths = hue * 6;
  const auto color = [&](Value share) { return value - (1 - clamp(share, 0, 1)) * range; };
  return {color(abs(sixths - 3) - 1), color(2 - abs(sixths - 2)), color(2 - abs(sixths - 4))};
}

Value rgb_to_hsv(const TfNode& node) {
  const Hsv hsv = to_hsv(three_channels(node));
  return as_image(node, {hsv.hue, hsv.saturation, hsv.value});
}

Value hsv_to_rgb(const TfNode& node) {
  const Values hsv = three_channels(node);
  return as_image(node, to_rgb(hsv[0], hsv[2], hsv[1] * hsv[2]));
}

Value adjust_hue(const TfNode& node) {
  const Values rgb = three_channels(node);
  const Hsv hsv = to_hsv(rgb);
  const Value hue = hsv.hue + cast(node.scalar_input(1), hsv.hue.dtype());
  const Value range = hsv.value - minimum(minimum(rgb[0], rgb[1]), rgb[2]);
  return as_image(node, to_rgb(hue - floor(hue), hsv.value, range));
}

Value adjust_saturation(const TfNode& node) {
  const Hsv hsv = to_hsv(three_channels(node));
  const Value saturation =
      clamp(hsv.saturation * cast(node.scalar_input(1), hsv.hue.dtype()), 0, 1);
  return as_image(node, to_rgb(hsv.hue, hsv.value, saturation * hsv.value));
}

Value adjust_contrast(const TfNode& node) {
  const Value x = widen(node.input_of_min_rank(0, 3));
  const Value center = mean(x, {-3, -2});
  return cast((x - center) * cast(node.scalar_input(1), x.dtype()) + center, node.input(0).dtype());
}

}  // namespace

Shape height_and_width(const TfNode& node, int64_t index) {
  const Shape sizes = node.shape_input(index);
  const std::string message =
      fmt::format("{} must be a positive height and width", node.input_role(index));
  if (sizes.size() != 2) fail_invalid("{}, not [{}]", message, join(sizes));
  require_nonnegative(node.graph(), min(sizes[0], sizes[1]) - 1, message);
  return sizes;
}

Value unfused_sum(Value a, Value b) {
  return cast(cast(a, DType::f64) + cast(b, DType::f64), DType::f32);
}

Value round_half_up(Value x) { return floor(x) + cast(x - floor(x) >= 0.5, x.dtype()); }

Rules image_rules() {
  return {
      {"AdjustContrastv2", adjust_contrast},
      {"AdjustHue", adjust_hue},
      {"AdjustSaturation", adjust_saturation},
      {"HSVToRGB", hsv_to_rgb},
      {"RGBToHSV", rgb_to_hsv},
  };
}

}  // namespace brz::tf
