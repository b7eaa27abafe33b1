// Pools and their gradients.
#include "formulas/formulas.h"
#include "importers/tensorflow/ops/networks/window.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// `ksize` or `strides`, which the V2 ops take as their last two inputs.
Ints setting(const TfNode& node, std::string_view name) {
  const Ints list =
      node.op().ends_with("V2")
          ? node.constant_input(node.input_count() - (name == "ksize" ? 2 : 1)).to_ints()
          : node.integers(name);
  return per_axis(node, name, list, image_rank(node));
}

Windows pool_windows(const TfNode& node, const Shape& space) {
  return windows_of(node, space, to_shape(spatial_part("ksize", setting(node, "ksize"))),
                    spatial_part("strides", setting(node, "strides")), Ints(space.size(), 1));
}

/// An input with an element for each window of an image of this shape.
Value pooled_input(const TfNode& node, int64_t index, const Shape& image, const Windows& windows) {
  return with_shape(image_input(node, index),
                    image_shape(image.front(), windows.places, image.back()));
}

Value max_over_channels(Value x, const Ints& window, const Ints& strides) {
  if (element_count(to_shape(window)) != window.back() || strides != window) {
    fail_invalid(
        "a pool over channels must have strides that equal its window, and pool no other "
        "axis, but has the window [{}] and the strides [{}]",
        join(window), join(strides));
  }
  const Shape split = {floor_div(x.dim(-1), window.back()), window.back()};
  return reduce(reshape(x, joined(outer_shape(x), split)), Op::max, {-1});
}

Value max_pool(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Ints window = setting(node, "ksize");
  return Format(node).restored(window.back() == 1
                                   ? pool_windows(node, space_of(x)).pooled(x, Op::max)
                                   : max_over_channels(x, window, setting(node, "strides")));
}

Values max_pool_with_argmax(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value maxima = windows.pooled(x, Op::max);
  const Value image = index_along(maxima, 0) * (node.flag("include_batch_in_index") ? 1 : 0);
  const Value positions =
      flat_position({image, windows.positions_of_maxima(x, maxima), index_along(maxima, -1)},
                    {x.dim(0), element_count(windows.space), x.dim(-1)});
  return {maxima, cast(positions, node.dtype("Targmax", DType::i64))};
}

/// Of equal maxima, the first gets the gradient.
Value max_pool_gradient(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value winners = windows.positions_of_maxima(x, pooled_input(node, 1, x.shape(), windows));
  return Format(node).restored(windows.routed(pooled_input(node, 2, x.shape(), windows), winners));
}

/// In three dimensions, TensorFlow gives the gradient to all elements that are this near the
/// maximum.
Value max_pool_3d_gradient(const TfNode& node) {
  constexpr double kNear = 1e-5;
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value maxima = pooled_input(node, 1, x.shape(), windows);
  const Value gradient = pooled_input(node, 2, x.shape(), windows);
  return Format(node).restored(
      windows.sum_over_covers(node.graph(), [&](const Windows::Cover& cover) {
        return select(abs(cover.of_input(x) - cover.of_window(maxima)) < kNear,
                      cover.of_window(gradient), 0);
      }));
}

Value gradient_with_argmax(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value pixels = cast(pooled_input(node, 2, x.shape(), windows), DType::i64) /
                       size_value(node.graph(), x.dim(-1));
  return windows.routed(
      pooled_input(node, 1, x.shape(), windows),
      apply(Op::rem, pixels, size_value(node.graph(), element_count(windows.space))));
}

Value max_pool_second_gradient(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value winners = windows.positions_of_maxima(x, pooled_input(node, 1, x.shape(), windows));
  const Value flat = reshape(with_shape(image_input(node, 2), x.shape()),
                             {x.dim(0), element_count(windows.space), x.dim(-1)});
  return Format(node).restored(
      gather(flat, {index_along(winners, 0), winners, index_along(winners, -1)}, 0, false));
}

Value average_pool(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Windows windows = pool_windows(node, space_of(x));
  const Value sums = windows.pooled(widen(x), Op::add);
  return Format(node).restored(cast(sums / windows.counts(node.graph(), sums.dtype()), x.dtype()));
}

Value average_pool_gradient(const TfNode& node) {
  const Format format(node);
  const Shape image = format.channels_last(with_image_rank(node, 0, node.shape_input(0)));
  const Windows windows = pool_windows(node, sub_shape(image, 1, image_rank(node) - 1));
  const Value gradient = widen(pooled_input(node, 1, image, windows));
  const Value shares = gradient / windows.counts(node.graph(), gradient.dtype());
  const Value sums = windows.sum_over_covers(
      node.graph(), [&](const Windows::Cover& cover) { return cover.of_window(shares); });
  return format.restored(cast(sums, node.input(1).dtype()));
}

}  // namespace

Rules pooling_rules() {
  return {
      {"AvgPool", average_pool},
      {"AvgPool3D", average_pool},
      {"AvgPool3DGrad", average_pool_gradient},
      {"AvgPoolGrad", average_pool_gradient},
      {"MaxPool", max_pool},
      {"MaxPool3D", max_pool},
      {"MaxPool3DGrad", max_pool_3d_gradient},
      {"MaxPool3DGradGrad", max_pool_second_gradient},
      {"MaxPoolGrad", max_pool_gradient},
      {"MaxPoolGradGrad", max_pool_second_gradient},
      {"MaxPoolGradGradV2", max_pool_second_gradient},
      {"MaxPoolGradV2", max_pool_gradient},
      {"MaxPoolGradWithArgmax", gradient_with_argmax},
      {"MaxPoolV2", max_pool},
      {"MaxPoolWithArgmax", max_pool_with_argmax, "output argmax"},
  };
}

}  // namespace brz::tf
