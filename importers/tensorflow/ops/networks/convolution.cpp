// Convolutions, their gradients, and the other ops that weigh or collect a window's elements.
#include "importers/tensorflow/ops/networks/convolution.h"

#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"
#include "importers/tensorflow/ops/networks/atrous.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// Requires the result's shape, but keeps the sizes of `gradient` that are known at import.
Value fitted(Value gradient, const Shape& result) {
  Shape shape = with_shape(gradient, result).shape();
  for (int64_t axis = 0; axis < gradient.rank(); ++axis) {
    if (gradient.dim(axis).is_constant()) shape[axis] = gradient.dim(axis);
  }
  return reshape(gradient, shape);
}

Value convolve(const TfNode& node, Value x, Value filter) {
  return Convolution(node, x.shape(), filter.shape()).of(x, filter);
}

Value convolution(const TfNode& node) {
  return Format(node).restored(
      convolve(node, image_input(node, 0), node.input_of_rank(1, image_rank(node))));
}

Value batched_convolution(const TfNode& node) {
  const Value filter = node.input_of_min_rank(1, 3);
  const int64_t batch_rank = node.integer("batch_dims", 1);
  if (batch_rank < 0 || batch_rank > node.input(0).rank()) {
    fail_invalid("{} cannot have {} batch axes", node.input(0).type(), batch_rank);
  }
  const Value x = node.input_of_rank(0, batch_rank + filter.rank() - 1);
  const Shape batch = sub_shape(x.shape(), 0, batch_rank);
  const Value images =
      reshape(x, joined({element_count(batch)}, sub_shape(x.shape(), batch_rank, x.rank())));
  const Format format(node);
  const Value y = format.restored(convolve(node, format.channels_last(images), filter));
  return reshape(y, joined(batch, row_shape(y)));
}

/// Some forms of a gradient take the tensor, and others only its sizes.
Shape sizes_or_shape(const TfNode& node, int64_t index) {
  return node.input(index).rank() == image_rank(node) ? node.input(index).shape()
                                                      : node.shape_input(index);
}

Value input_gradient(const TfNode& node) {
  const Format format(node);
  const Value filter = node.input_of_rank(1, image_rank(node));
  const Value gradient = image_input(node, 2);
  Shape input = sizes_or_shape(node, 0);
  input = input.size() == 2 && image_rank(node) == 4
              ? image_shape(gradient.dim(0), input, filter.dim(-2))
              : format.channels_last(with_image_rank(node, 0, input));
  return format.restored(Convolution(node, input, filter.shape()).input_gradient(filter, gradient));
}

Value filter_gradient(const TfNode& node) {
  const Value x = image_input(node, 0);
  const Value gradient = image_input(node, 2);
  const Shape filter = with_image_rank(node, 1, sizes_or_shape(node, 1));
  const Convolution how(node, x.shape(), filter);
  Value sums = dilated_filter_gradient(node, filter);
  if (!sums) sums = how.filter_gradient(x, gradient);
  if (!node.op().starts_with("Depthwise")) return sums;
  return reshape(sums,
                 joined(how.windows.window, {x.dim(-1), floor_div(sums.dim(-1), how.groups)}));
}

/// Windows with the attributes `strides` and `rates`.
Windows rated_windows(const TfNode& node, Value x, const Shape& window) {
  return windows_of(node, space_of(x), window, spatial_attribute(node, "strides", x.rank()),
                    spatial_attribute(node, "rates", x.rank()));
}

Value extract_patches(const TfNode& node) {
  const Value x = node.input_of_rank(0, node.op() == "ExtractVolumePatches" ? 5 : 4);
  const Windows windows =
      rated_windows(node, x, to_shape(spatial_attribute(node, "ksizes", x.rank())));
  return reshape(windows.patches(x, 0),
                 image_shape(x.dim(0), windows.places, element_count(windows.window) * x.dim(-1)));
}

/// A morphological dilation takes the largest sum of an element and a weight.
struct Dilation {
  Windows windows;
  Value sums;  // [n, places..., taps, c]

  explicit Dilation(const TfNode& node) {
    const Value x = node.input_of_rank(0, 4);
    const Shape window = sub_shape(node.input_of_rank(1, 3).shape(), 0, 2);
    windows = rated_windows(node, x, window);
    const Value is_inside = windows.patches(
        full(node.graph(), {DType::boolean, image_shape(1, windows.space, 1)}, 1), 0);
    const Value filter = with_shape(node.input(1), joined(window, {x.dim(-1)}));
    sums =
        reshape(select(is_inside, windows.patches(x, 0) + filter, -kInfinity),
                image_shape(x.dim(0), joined(windows.places, {element_count(window)}), x.dim(-1)));
  }

  Value winners() const { return arg_reduce(sums, Op::max, -2); }
};

Value dilate(const TfNode& node) { return reduce(Dilation(node).sums, Op::max, {-2}); }

Value dilation_input_gradient(const TfNode& node) {
  const Dilation dilation(node);
  const Value winners = dilation.winners();
  const Value gradient = with_shape(node.input(2), winners.shape());
  return dilation.windows.sum_over_covers(node.graph(), [&](const Windows::Cover& cover) {
    return select(equal(cover.of_window(winners), cover.tap), cover.of_window(gradient), 0);
  });
}

Value dilation_filter_gradient(const TfNode& node) {
  const Dilation dilation(node);
  const Value winners = dilation.winners();
  const Value gradient = unsqueeze(with_shape(node.input(2), winners.shape()), {-2});
  const Value has_won = equal(unsqueeze(winners, {-2}), index_along(dilation.sums, -2));
  return reshape(reduce(select(has_won, gradient, 0), Op::add, {0, 1, 2}), node.input(1).shape());
}

}  // namespace

Convolution::Convolution(const TfNode& node, const Shape& input, const Shape& filter)
    : weights(filter) {
  const int64_t rank = std::ssize(input);
  windows = windows_of(node, sub_shape(input, 1, rank - 1), sub_shape(filter, 0, rank - 2),
                       spatial_attribute(node, "strides", rank),
                       spatial_attribute(node, "dilations", rank));
  const Size& channels = input.back();
  const Size& members = filter[rank - 2];
  if (node.op().starts_with("Depthwise")) {
    groups = std::max<int64_t>(
        static_size(channels.is_constant() ? channels : members, "the number of channels"), 1);
    weights[rank - 2] = 1;
    weights.back() *= groups;
  } else if (channels.is_constant() && members.is_constant() && members != 0) {
    groups = std::max<int64_t>(channels.constant() / members.constant(), 1);
  }
  require_equal(node.graph(), channels, weights[rank - 2] * groups,
                fmt::format("the input has {} channels, which do not fit the filter [{}]", channels,
                            join(filter)));
  result = image_shape(input.front(), windows.places, weights.back());
}

Value Convolution::of(Value x, Value filter) const {
  // The sizes are these already, but symbolic padding hides that.
  return reshape(conv(x, reshape(filter, weights), windows.sliding, groups), result);
}

Value Convolution::input_gradient(Value filter, Value gradient) const {
  Ints order = axes_between(0, windows.rank());
  order.insert(order.begin(), {-1, -2});
  return transposed_conv(fitted(gradient, result), transpose(reshape(filter, weights), order),
                         windows.sliding, groups, windows.space, gradient.dtype());
}

Value Convolution::filter_gradient(Value x, Value gradient) const {
  return conv_weights_gradient(x, fitted(gradient, result), windows, groups);
}

Rules convolution_rules() {
  return {
      {"Conv", batched_convolution},
      {"Conv2D", convolution},
      {"Conv2DBackpropFilter", filter_gradient},
      {"Conv2DBackpropFilterV2", filter_gradient},
      {"Conv2DBackpropInput", input_gradient},
      {"Conv2DBackpropInputV2", input_gradient},
      {"Conv3D", convolution},
      {"Conv3DBackpropFilterV2", filter_gradient},
      {"Conv3DBackpropInputV2", input_gradient},
      {"DepthwiseConv2dNative", convolution},
      {"DepthwiseConv2dNativeBackpropFilter", filter_gradient},
      {"DepthwiseConv2dNativeBackpropInput", input_gradient},
      {"Dilation2D", dilate},
      {"Dilation2DBackpropFilter", dilation_filter_gradient},
      {"Dilation2DBackpropInput", dilation_input_gradient},
      {"ExtractImagePatches", extract_patches},
      {"ExtractVolumePatches", extract_patches},
  };
}

}  // namespace brz::tf
