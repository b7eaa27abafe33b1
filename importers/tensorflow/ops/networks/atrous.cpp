#include "importers/tensorflow/ops/networks/atrous.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "importers/tensorflow/ops/arrays/array_ops.h"
#include "importers/tensorflow/ops/networks/convolution.h"
#include "importers/tensorflow/scope.h"

namespace brz::tf {
namespace {

/// An image before SpaceToBatchND, and that op's blocks.
struct Unblocked {
  Value image;
  Blocks blocks;
};

std::optional<Unblocked> unblocked(const TfNode& conv, int64_t index) {
  const std::optional<TfNode> source = conv.producer(index);
  if (!source || source->op() != "SpaceToBatchND") return std::nullopt;
  const Blocks blocks = blocks_of(*source);
  if (blocks.axes() != image_rank(conv) - 2 || !is_static(blocks.block)) return std::nullopt;
  return Unblocked{source->input(0), blocks};
}

Shape spatial(const Shape& list) { return sub_shape(list, 1, std::ssize(list) - 1); }

bool is_zero(const Shape& list) { return list == Shape(list.size(), 0); }

/// The convolution that takes an image of shape `input` to one of `places`, if the node's own is
/// plain. `low` is what was padded before the image.
std::optional<Convolution> dilated(const TfNode& conv, const Shape& filter, const Shape& block,
                                   const Shape& input, const Shape& low, const Shape& places) {
  const int64_t rank = image_rank(conv);
  const Ints ones(rank - 2, 1);
  if (conv.text("padding", "") != "VALID" || !conv.text("data_format", "NHWC").ends_with('C') ||
      spatial_attribute(conv, "strides", rank) != ones ||
      spatial_attribute(conv, "dilations", rank) != ones) {
    return std::nullopt;
  }
  Convolution how(conv, image_shape(input.front(), sub_shape(filter, 0, rank - 2), input.back()),
                  filter);
  Windows& windows = how.windows;
  windows.space = spatial(input);
  windows.places = places;
  windows.sliding = {ones, to_dims(block), spatial(low), {}};
  for (int64_t i = 0; i < rank - 2; ++i) {
    const Size end = places[i] - 1 + window_span(filter[i], block[i].constant());
    windows.sliding.high.push_back(max(end - windows.sliding.low[i] - windows.space[i], 0));
  }
  how.result = image_shape(input.front(), places, how.weights.back());
  return how;
}

}  // namespace

Value dilated_result(const TfNode& to_space, const Shape& shape) {
  const std::optional<TfNode> conv = to_space.producer(0);
  if (!conv) return {};
  const std::string_view op = conv->op();
  const bool is_forward = op == "Conv2D" || op == "Conv3D" || op == "DepthwiseConv2dNative";
  if (!is_forward && op.find("BackpropInput") == std::string_view::npos) return {};
  if (!op.starts_with("Conv") && !op.starts_with("Depthwise")) return {};
  const std::optional<Unblocked> source = unblocked(*conv, is_forward ? 0 : 2);
  const Blocks crops = blocks_of(to_space);
  if (!source || source->blocks.block != crops.block) return {};
  const Value image = source->image;
  const Value filter = conv->input(1);
  if (!is_zero(is_forward ? crops.low : source->blocks.low)) return {};
  if (!is_forward) {
    const auto how = dilated(*conv, filter.shape(), crops.block, shape, crops.low, space_of(image));
    return how ? reshape(how->input_gradient(filter, image), shape) : Value();
  }
  auto how = dilated(*conv, filter.shape(), crops.block, image.shape(), source->blocks.low,
                     spatial(shape));
  if (!how) return {};
  // Where much is cropped, the image has more places than are wanted.
  const Windows& windows = how->windows;
  how->result =
      image_shape(image.dim(0), window_places(windows.space, windows.window, windows.sliding),
                  how->weights.back());
  return slice(how->of(image, filter), Shape(shape.size(), 0), shape, Ints(shape.size(), 1));
}

Value dilated_filter_gradient(const TfNode& node, const Shape& filter) {
  const std::optional<Unblocked> x = unblocked(node, 0);
  const std::optional<Unblocked> gradient = x ? unblocked(node, 2) : std::nullopt;
  if (!gradient || gradient->blocks.block != x->blocks.block || !is_zero(gradient->blocks.low))
    return {};
  const auto how = dilated(node, filter, x->blocks.block, x->image.shape(), x->blocks.low,
                           space_of(gradient->image));
  return how ? how->filter_gradient(x->image, gradient->image) : Value();
}

}  // namespace brz::tf
