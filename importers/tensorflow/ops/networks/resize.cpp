// Resizing and its gradients, one axis at a time. Positions are rounded as TensorFlow rounds them,
// which decides those that lie almost between two pixels.
#include <limits>
#include <numbers>

#include "formulas/formulas.h"
#include "formulas/images/interpolation.h"
#include "importers/tensorflow/ops/networks/image.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// The rows or the columns of an image, before and after.
struct Axis {
  const TfNode& node;
  int64_t axis;
  Size from;
  Size to;

  Value number(const Size& size) const { return size_as(node.graph(), size, DType::f32); }
  /// 0, 1, ... as a column.
  Value outputs() const { return iota(node.graph(), {DType::f32, {to, 1}}, 0); }
  /// 0, 1, ... as a row.
  Value taps(const Size& count) const { return iota(node.graph(), {DType::f32, {count}}, 0); }
  bool is_centered() const { return node.flag("half_pixel_centers"); }

  /// The distance in the input between two outputs.
  Value step() const {
    const Value plain = number(from) / number(to);
    if (!node.flag("align_corners")) return plain;
    if (is_centered()) fail_invalid("align_corners and half_pixel_centers cannot both be set");
    return select(number(to) > 1, number(from - 1) / number(to - 1), plain);
  }

  Value positions() const {
    if (!is_centered()) return outputs() * step();
    return unfused_sum((outputs() + 0.5) * step(), scalar(node.graph(), DType::f32, -0.5));
  }
};

Value normalized(Value weights) {
  const Value total = reduce(weights, Op::add, {1}, true);
  return select(abs(total) >= 1000 * std::numeric_limits<float>::min(), weights / total, 0);
}

AxisTaps nearest_taps(const Axis& axis) {
  const Value position = (axis.outputs() + (axis.is_centered() ? 0.5 : 0)) * axis.step();
  const Value pixel = axis.node.flag("align_corners") ? round_half_up(position) : floor(position);
  return {clamped_index(pixel, axis.from), full(axis.node.graph(), position.type(), 1)};
}

AxisTaps linear_taps(const Axis& axis) {
  const Value position = axis.positions();
  const Value fraction = position - floor(position);
  const Value is_first = equal(axis.taps(2), 0);
  return {clamped_index(select(is_first, floor(position), apply(Op::ceil, position)), axis.from),
          select(is_first, 1 - fraction, fraction)};
}

AxisTaps cubic_taps(const Axis& axis) {
  constexpr int kTableSize = 1024;  // TensorFlow looks its weights up
  const Value position = axis.positions();
  const Value fraction = apply(Op::round, (position - floor(position)) * kTableSize) / kTableSize;
  const Value offsets = axis.taps(4) - 1;
  const Value pixels = floor(position) + offsets;
  const Value indices = clamped_index(pixels, axis.from);
  const Value weights = cubic_weight(abs(offsets - fraction), axis.is_centered() ? -0.5 : -0.75);
  if (!axis.is_centered()) return {indices, weights};
  return {indices, normalized(select(equal(cast(indices, DType::f32), pixels), weights, 0))};
}

AxisTaps area_taps(const Axis& axis) {
  const Size steps = axis.node.flag("align_corners") ? axis.to - 1 : axis.to;
  const Value start = axis.outputs() * axis.step();
  const Value end = (axis.outputs() + 1) * axis.step();
  const Value pixels = floor(start) + axis.taps(ceil_div(axis.from, max(steps, 1)) + 1);
  const Value overlap = maximum(minimum(pixels + 1, end) - maximum(pixels, start), 0);
  return {clamped_index(pixels, axis.from), overlap / axis.step()};
}

double kernel_radius(std::string_view kernel) {
  if (kernel.starts_with("lanczos")) return kernel.back() - '0';
  if (kernel.ends_with("cubic")) return 2;
  return kernel == "gaussian" ? 1.5 : 1;
}

/// Within the kernel's radius.
Value kernel_weight(std::string_view kernel, Value distance) {
  if (kernel == "triangle") return 1 - distance;
  if (kernel == "keyscubic") return cubic_weight(distance, -0.5);
  if (kernel == "gaussian") return exp(square(distance) * -2);
  if (kernel == "box") return (1 - apply(Op::sign, distance - 0.5)) * 0.5;
  if (kernel == "mitchellcubic") {
    const Value near = (distance * (7.0 / 6) - 2) * square(distance) + 8.0 / 9;
    const Value far = ((distance * (-7.0 / 18) + 2) * distance - 10.0 / 3) * distance + 16.0 / 9;
    return select(distance < 1, near, far);
  }
  const double radius = kernel_radius(kernel);
  const Value angle = distance * std::numbers::pi;
  return select(distance <= 1e-3, 1,
                apply(Op::sin, angle) * apply(Op::sin, angle / radius) * radius / square(angle));
}

AxisTaps kernel_taps(const Axis& axis) {
  const TfNode& node = axis.node;
  const std::string_view kernel =
      node.choice("kernel_type", {"lanczos3", "lanczos1", "lanczos5", "gaussian", "box", "triangle",
                                  "keyscubic", "mitchellcubic"});
  const auto setting = [&](int64_t index) {
    return take(with_shape(node.input(index), {2}), 0, axis.axis - 1);
  };
  check(setting(2) > 0, "the scale must be positive");
  const Value step = 1 / setting(2);
  const Value stretch =
      node.flag("antialias", true) ? maximum(step, 1) : scalar(node.graph(), DType::f32, 1);
  const Value reach = stretch * kernel_radius(kernel);
  const Value span =
      cast(clamp(apply(Op::ceil, reach) * 2 + 1, 1, axis.number(axis.from)), DType::i64);

  const Value center = unfused_sum((axis.outputs() + 0.5) * step, -step * setting(3));
  const Value pixels =
      maximum(apply(Op::ceil, center - reach - 0.5), 0) + axis.taps(node.evaluated_size(span));
  const Value distance = abs((pixels + 0.5 - center) * (1 / stretch));
  const Value size = axis.number(axis.from);
  const Value counts =
      (distance < kernel_radius(kernel)) & (pixels < size) & (center >= 0) & (center <= size);
  return {clamped_index(pixels, axis.from),
          normalized(select(counts, kernel_weight(kernel, distance), 0))};
}

AxisTaps taps_of(const Axis& axis) {
  const std::string_view op = axis.node.op();
  if (op.starts_with("ResizeNearest")) return nearest_taps(axis);
  if (op.starts_with("ResizeBilinear")) return linear_taps(axis);
  if (op.starts_with("ResizeBicubic")) return cubic_taps(axis);
  return op == "ResizeArea" ? area_taps(axis) : kernel_taps(axis);
}

/// How often each pixel is repeated, if that is all that happens on this axis.
std::optional<int64_t> repetitions(const Axis& axis) {
  const std::string_view op = axis.node.op();
  if (op.starts_with("ScaleAndTranslate")) return std::nullopt;
  if (axis.from == axis.to) return 1;
  if (!op.starts_with("ResizeNearest") || axis.node.flag("align_corners")) return std::nullopt;
  // With these the step is exact.
  for (const int64_t count : {2, 4, 8, 16, 32}) {
    if (axis.from * count == axis.to) return count;
  }
  return std::nullopt;
}

Value resize_image(const TfNode& node) {
  const bool picks = node.op() == "ResizeNearestNeighbor";
  const Shape sizes = height_and_width(node, 1);
  Value x = picks ? node.input_of_rank(0, 4) : cast(node.input_of_rank(0, 4), DType::f32);
  for (const int64_t i : {1, 2}) {
    const Axis axis{node, i, x.dim(i), sizes[i - 1]};
    if (const std::optional<int64_t> count = repetitions(axis)) {
      x = repeat(x, i, *count);
    } else {
      const AxisTaps taps = taps_of(axis);
      x = picks ? gather(x, {squeeze(taps.indices, {1})}, i, false) : taps.apply(x, i);
    }
  }
  return x;
}

Value resize_gradient(const TfNode& node) {
  const bool has_image = node.op() != "ResizeNearestNeighborGrad";
  const Shape sizes =
      has_image ? sub_shape(node.input_of_rank(1, 4).shape(), 1, 3) : height_and_width(node, 1);
  Value gradient = widen(node.input_of_rank(0, 4));
  for (const int64_t i : {1, 2}) {
    const Axis axis{node, i, sizes[i - 1], gradient.dim(i)};
    if (const std::optional<int64_t> count = repetitions(axis)) {
      Shape split = gradient.shape();
      split[i] = *count;
      split.insert(split.begin() + i, axis.from);
      gradient = reduce(reshape(gradient, split), Op::add, {i + 1});
    } else {
      const auto as_size = [&](Value value) { return node.evaluated_size(value); };
      gradient = taps_of(axis).transposed(axis.from, as_size).apply(gradient, i);
    }
  }
  return cast(gradient, node.input(has_image ? 1 : 0).dtype());
}

}  // namespace

Rules resize_rules() {
  return {
      {"ResizeArea", resize_image},
      {"ResizeBicubic", resize_image},
      {"ResizeBicubicGrad", resize_gradient},
      {"ResizeBilinear", resize_image},
      {"ResizeBilinearGrad", resize_gradient},
      {"ResizeNearestNeighbor", resize_image},
      {"ResizeNearestNeighborGrad", resize_gradient},
      {"ScaleAndTranslate", resize_image},
      {"ScaleAndTranslateGrad", resize_gradient},
  };
}

}  // namespace brz::tf
