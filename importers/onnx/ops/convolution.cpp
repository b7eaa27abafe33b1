// Convolutions. The IR's has channels last, and a pass cancels the transposes around it.
#include "importers/formulas.h"
#include "importers/onnx/ops/window.h"
#include "importers/onnx/rules.h"
#include "importers/sampling.h"

namespace brz::onnx {
namespace {

Value add_bias(const OnnxNode& node, Value channels_last) {
  if (!node.has_input(2)) return channels_last;
  return channels_last + with_shape(node.input(2), {channels_last.dim(-1)});
}

Value convolution(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  const Value weights = node.input_of_rank(1, x.rank());
  return move_axis(add_bias(node, convolve_to_channels_last(node, x, weights)), -1, 1);
}

/// `weights[c, o / groups, window...]` as `[taps..., c / groups, groups * phases... * o / groups]`,
/// where position `tap * stride + phase` of the window has become tap `taps - 1 - tap`.
Value split_into_phases(Value weights, const Ints& strides, int64_t groups) {
  const int64_t rank = std::ssize(strides);
  Shape split = {groups, floor_div(weights.dim(0), groups), weights.dim(1)};
  Shape merged;
  Ints tap_axes;
  Ints phase_axes;
  Size outputs = weights.dim(1) * groups;
  for (int64_t i = 0; i < rank; ++i) {
    const Size taps = ceil_div(weights.dim(i + 2), strides[i]);
    weights = pad_axis(weights, 0, i + 2, 0, taps * strides[i] - weights.dim(i + 2));
    split.insert(split.end(), {taps, strides[i]});
    merged.push_back(taps);
    tap_axes.push_back(3 + 2 * i);
    phase_axes.push_back(4 + 2 * i);
    outputs *= strides[i];
  }
  weights = reshape(weights, split);
  for (const int64_t axis : tap_axes) weights = reverse(weights, axis);
  Ints order = tap_axes;
  order.insert(order.end(), {1, 0});
  order.insert(order.end(), phase_axes.begin(), phase_axes.end());
  order.push_back(2);
  return reshape(transpose(weights, order), joined(merged, {split[1], outputs}));
}

/// `x[n, space..., groups * phases... * o / groups]` as `[n, (space * phases)..., o]`.
Value interleave_phases(Value x, const Ints& strides, int64_t groups, const Size& group_outputs) {
  const int64_t rank = std::ssize(strides);
  const Shape split = joined(joined(sub_shape(x.shape(), 0, rank + 1), {groups}),
                             joined(to_shape(strides), {group_outputs}));
  Ints order = {0};
  Shape merged = {x.dim(0)};
  for (int64_t i = 0; i < rank; ++i) {
    order.insert(order.end(), {1 + i, rank + 2 + i});
    merged.push_back(x.dim(1 + i) * strides[i]);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  return reshape(transpose(reshape(x, split), order), joined(merged, {group_outputs * groups}));
}

/// Each output position meets only every stride-th weight. One plain convolution computes all of
/// these phases as channels, so that no time goes into the zeros between the inputs.
Value spread(Value x, Value weights, const Sliding& sliding, int64_t groups) {
  const int64_t rank = x.rank() - 2;
  Sliding full_overlap;
  Ints holes(x.rank(), 0);
  for (int64_t i = 0; i < rank; ++i) {
    const bool has_phases = sliding.strides[i] > 1;
    holes[i + 2] = has_phases ? sliding.dilations[i] - 1 : 0;
    full_overlap.dilations.push_back(has_phases ? 1 : sliding.dilations[i]);
  }
  const Shape none(x.rank(), 0);
  const Value phases =
      split_into_phases(pad(weights, 0, none, none, holes), sliding.strides, groups);
  for (int64_t i = 0; i < rank; ++i) {
    full_overlap.low.push_back((phases.dim(i) - 1) * full_overlap.dilations[i]);
  }
  full_overlap.high = full_overlap.low;
  return interleave_phases(conv(move_axis(x, 1, -1), phases, full_overlap, groups), sliding.strides,
                           groups, weights.dim(1));
}

Value transposed_convolution(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  const Value weights = node.input_of_rank(1, x.rank());
  const int64_t rank = x.rank() - 2;
  const int64_t groups = node.integer("group", 1);
  if (groups < 1) fail_invalid("it cannot have {} groups", groups);
  const Sliding sliding = explicit_sliding(node, rank);
  const Ints extra = window_attribute(node, "output_padding", rank, 0);
  const Ints wanted = node.integers("output_shape", {});
  if (!wanted.empty() && std::ssize(wanted) != rank && std::ssize(wanted) != x.rank()) {
    fail_invalid("the output shape [{}] does not fit {}", join(wanted), x.type());
  }

  const Value whole = spread(x, weights, sliding, groups);
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  for (int64_t i = 0; i < rank; ++i) {
    const Size uncut = (x.dim(i + 2) - 1) * sliding.strides[i] + extra[i] +
                       window_span(weights.dim(i + 2), sliding.dilations[i]);
    Size start = sliding.low[i];
    Size size = uncut - sliding.low[i] - sliding.high[i];
    if (!wanted.empty() || auto_pad(node).starts_with("SAME")) {
      size = wanted.empty() ? x.dim(i + 2) * sliding.strides[i] : wanted[wanted.size() - rank + i];
      const Size cut = max(uncut - size, 0);
      start = auto_pad(node) == "SAME_UPPER" ? floor_div(cut, 2) : ceil_div(cut, 2);
    }
    low[i + 1] = -start;
    high[i + 1] = start + size - whole.dim(i + 1);
  }
  return move_axis(add_bias(node, pad_or_crop(whole, 0, low, high)), -1, 1);
}

Values causal_convolution(const OnnxNode& node) {
  const Value x = node.input_of_rank(0, 3);
  const Value weights = node.input_of_rank(1, 3);
  const int64_t dilation = node.integer("dilation", 1);
  const Size history = window_span(weights.dim(2), dilation) - 1;
  const Value samples =
      node.has_input(3) ? concat({with_shape(node.input(3), {x.dim(0), x.dim(1), history}), x}, 2)
                        : pad_axis(x, 0, 2, history, 0);
  Value y = conv(move_axis(widen(samples), 1, -1), transpose(widen(weights), {2, 1, 0}),
                 {.dilations = {dilation}}, static_size(weights.dim(0), "the number of channels"));
  if (node.has_input(2)) y = y + widen(node.input(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * logistic(y);
  return {move_axis(cast(y, x.dtype()), -1, 1), slice_axis(samples, 2, x.dim(2), history)};
}

/// For each spatial axis, where in the padded input each element of each window lies. Together they
/// broadcast to `[window..., places...]`.
Values window_positions(Graph& graph, const Shape& window, const Shape& places,
                        const Sliding& sliding) {
  const int64_t rank = std::ssize(window);
  Values positions;
  for (int64_t i = 0; i < rank; ++i) {
    positions.push_back(along_axis(count_to(graph, window[i]), i, 2 * rank) * sliding.dilations[i] +
                        along_axis(count_to(graph, places[i]), rank + i, 2 * rank) *
                            sliding.strides[i]);
  }
  return positions;
}

Shape window_places(const Shape& space, const Shape& window, const Sliding& sliding) {
  Shape places;
  for (size_t i = 0; i < space.size(); ++i) {
    const Size room =
        sliding.low[i] + space[i] + sliding.high[i] - window_span(window[i], sliding.dilations[i]);
    places.push_back(floor_div(room, sliding.strides[i]) + 1);
  }
  return places;
}

Value columns_to_image(const OnnxNode& node) {
  const Value columns = node.input_of_rank(0, 3);
  const Shape image = to_sizes(node.integer_inputs(1));
  const Shape block = to_sizes(node.integer_inputs(2));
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
  return slice(sums, joined({0, 0}, sliding.low), joined(planes, image), Ints(padded.size(), 1));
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
                    joined(joined({x.dim(0)}, places), {weights.dim(0)}));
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
