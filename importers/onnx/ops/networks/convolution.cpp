// Convolutions. The IR's has channels last, and a pass cancels the transposes around it.
#include "formulas/formulas.h"
#include "formulas/images/convolutions.h"
#include "formulas/images/sampling.h"
#include "importers/onnx/ops/networks/window.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// 16-bit floats are rounded once, so not before a bias is added.
DType dtype_of_sums(const OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  if (node.input(1).dtype() != dtype) {
    fail_invalid("the element types of {} and {} differ", node.input(0).type(),
                 node.input(1).type());
  }
  return node.has_input(2) ? accumulator_dtype(dtype) : dtype;
}

/// Adds the bias to sums with their channels last, and gives the node's result.
Value finished(const OnnxNode& node, Value sums) {
  if (node.has_input(2)) sums = sums + widen(with_shape(node.input(2), {sums.dim(-1)}));
  return move_axis(cast(sums, node.input(0).dtype()), -1, 1);
}

Value convolution(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  const Value weights = node.input_of_rank(1, x.rank());
  return finished(node, convolve_to_channels_last(node, x, weights, dtype_of_sums(node)));
}

Value transposed_convolution(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  const Value weights = node.input_of_rank(1, x.rank());
  const int64_t rank = x.rank() - 2;
  const int64_t groups = node.integer("group", 1);
  if (groups < 1) fail_invalid("it cannot have {} groups", groups);
  Sliding sliding = explicit_sliding(node, rank);
  const Ints extra = window_attribute(node, "output_padding", rank, 0);
  const Ints wanted = node.integers("output_shape", {});
  if (!wanted.empty() && std::ssize(wanted) != rank && std::ssize(wanted) != x.rank()) {
    fail_invalid("the output shape [{}] does not fit {}", join(wanted), x.type());
  }

  Shape space;
  for (int64_t i = 0; i < rank; ++i) {
    const Size uncut = (x.dim(i + 2) - 1) * sliding.strides[i] + extra[i] +
                       window_span(weights.dim(i + 2), sliding.dilations[i]);
    Size size = uncut - sliding.low[i] - sliding.high[i];
    if (!wanted.empty() || auto_pad(node).starts_with("SAME")) {
      size = wanted.empty() ? x.dim(i + 2) * sliding.strides[i] : wanted[wanted.size() - rank + i];
      const Size cut = max(uncut - size, 0);
      sliding.low[i] = auto_pad(node) == "SAME_UPPER" ? floor_div(cut, 2) : ceil_div(cut, 2);
    }
    space.push_back(size);
  }
  return finished(node, transposed_conv(move_axis(x, 1, -1), weights, sliding, groups, space,
                                        dtype_of_sums(node)));
}

/// `samples[n, c, time]` by `weights[c, 1, taps]` gives `[n, outputs, c]`.
Value filter_each_channel(Value samples, Value weights, int64_t dilation, const Size& outputs) {
  const Size& channels = weights.dim(0);
  if (channels.is_constant()) {
    return conv(move_axis(samples, 1, -1), transpose(weights, {2, 1, 0}), {.dilations = {dilation}},
                channels.constant());
  }
  // The groups of a convolution cannot be symbolic.
  const Values times =
      grid_positions(samples.graph(), {outputs}, {1}, {weights.dim(2)}, {dilation});
  const Value taps = with_shape(weights, {samples.dim(1), 1, weights.dim(2)});
  return move_axis(reduce(gather(samples, times, 2, false) * taps, Op::add, {3}), 1, -1);
}

Values causal_convolution(const OnnxNode& node) {
  const Value x = node.input_of_rank(0, 3);
  const Value weights = node.input_of_rank(1, 3);
  const int64_t dilation = node.integer("dilation", 1);
  const Size history = window_span(weights.dim(2), dilation) - 1;
  const Value samples =
      node.has_input(3) ? concat({with_shape(node.input(3), {x.dim(0), x.dim(1), history}), x}, 2)
                        : pad_axis(x, 0, 2, history, 0);
  Value y = filter_each_channel(widen(samples), widen(weights), dilation, x.dim(2));
  if (node.has_input(2)) y = y + widen(node.input(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * logistic(y);
  return {move_axis(cast(y, x.dtype()), -1, 1), slice_axis(samples, 2, x.dim(2), history)};
}

/// For each spatial axis, where in the padded input each element of each window lies. Together they
/// broadcast to `[window..., places...]`.
Values window_positions(Graph& graph, const Shape& window, const Shape& places,
                        const Sliding& sliding) {
  return grid_positions(graph, window, sliding.dilations, places, sliding.strides);
}

Value columns_to_image(const OnnxNode& node) {
  const Value columns = widen(node.input_of_rank(0, 3));
  const Shape image = node.shape_input(1);
  const Shape block = node.shape_input(2);
  if (image.size() != block.size() || image.empty()) {
    fail_invalid("the image has {} axes, and a block has {}", image.size(), block.size());
  }
  const Sliding sliding = explicit_sliding(node, std::ssize(image));
  const Shape places = window_places(image, block, sliding);
  const Shape planes = {columns.dim(0), floor_div(columns.dim(1), max(element_count(block), 1))};
  Shape padded = planes;
  for (size_t i = 0; i < image.size(); ++i)
    padded.push_back(sliding.low[i] + image[i] + sliding.high[i]);
  const Value sums =
      scatter(full(node.graph(), {columns.dtype(), padded}, 0),
              reshape(columns, joined(planes, joined(block, places))),
              window_positions(node.graph(), block, places, sliding), 2, false, Op::add);
  return cast(
      slice(sums, joined({0, 0}, sliding.low), joined(planes, image), Ints(padded.size(), 1)),
      node.input(0).dtype());
}

/// Samples each window into a row, and then multiplies the rows by the weights.
Value deformable_convolution(const OnnxNode& node) {
  const Value x = widen(node.input_of_min_rank(0, 3));
  const Value weights = widen(node.input_of_rank(1, x.rank()));
  const int64_t rank = x.rank() - 2;
  const int64_t groups = node.integer("offset_group", 1);
  if (groups < 1) fail_invalid("it cannot have {} groups of offsets", groups);
  const Sliding sliding = explicit_sliding(node, rank);
  const Shape window = spatial_shape(weights);
  const Shape places = window_places(spatial_shape(x), window, sliding);
  const Shape samples = {x.dim(0), groups, element_count(window), element_count(places)};

  const Value offsets =
      reshape(widen(node.input(2)), {samples[0], groups, samples[2], rank, samples[3]});
  Values positions = window_positions(node.graph(), window, places, sliding);
  for (int64_t i = 0; i < rank; ++i) {
    const Value regular = broadcast_to(positions[i] - size_value(node.graph(), sliding.low[i]),
                                       joined(window, places));
    positions[i] =
        cast(reshape(regular, {samples[2], samples[3]}), x.dtype()) + take(offsets, 3, i);
  }
  const Value planes =
      reshape(x, joined({x.dim(0), groups, floor_div(x.dim(1), groups)}, spatial_shape(x)));
  Value rows = sample(move_axis(planes, 2, -1),
                      {index_along(positions[0], 0), index_along(positions[0], 1)}, positions, {});
  if (node.has_input(4)) rows = rows * reshape(widen(node.input(4)), joined(samples, {1}));

  rows = reshape(transpose(rows, {0, 3, 2, 1, 4}), {samples[0] * samples[3], samples[2], x.dim(1)});
  const Value taps =
      transpose(reshape(weights, {weights.dim(0), weights.dim(1), samples[2]}), {2, 1, 0});
  Value y = reshape(conv(rows, taps, {}, node.integer("group", 1)),
                    image_shape(x.dim(0), places, weights.dim(0)));
  if (node.has_input(3)) y = y + widen(node.input(3));
  return move_axis(cast(y, node.input(0).dtype()), -1, 1);
}

}  // namespace

Rules convolution_rules() {
  return {
      {"CausalConvWithState", causal_convolution},
      {"Col2Im", columns_to_image},
      {"Conv", convolution},
      {"ConvTranspose", transposed_convolution},
      {"DeformConv", deformable_convolution},
  };
}

}  // namespace brz::onnx
