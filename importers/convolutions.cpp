#include "importers/convolutions.h"

#include "importers/formulas.h"
#include "importers/rule_inputs.h"

namespace brz {
namespace {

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

/// With one channel in a group there is no matrix to multiply, and a reduction does best.
Value depthwise_weights_gradient(Value x, Value gradient, const Windows& windows, int64_t groups) {
  const Value by_group =
      reshape(widen(gradient), joined(sub_shape(gradient.shape(), 0, gradient.rank() - 1),
                                      {groups, floor_div(gradient.dim(-1), groups)}));
  const Value terms =
      unsqueeze(widen(windows.patches(x, 0)), {-1}) * unsqueeze(by_group, windows.tap_axes());
  const Value sums = reduce(terms, Op::add, axes_between(0, 1 + windows.rank()));
  return reshape(cast(sums, x.dtype()), joined(windows.window, {1, gradient.dim(-1)}));
}

}  // namespace

// Each output position meets only every stride-th weight. One plain convolution computes all of
// these phases as channels, so that no time goes into the zeros between the inputs.
Value transposed_conv(Value x, Value weights, const Sliding& sliding, int64_t groups,
                      const Shape& space) {
  const int64_t rank = x.rank() - 2;
  Sliding overlap;
  Ints holes(x.rank(), 0);
  for (int64_t i = 0; i < rank; ++i) {
    const bool has_phases = sliding.strides[i] > 1;
    holes[i + 2] = has_phases ? sliding.dilations[i] - 1 : 0;
    overlap.dilations.push_back(has_phases ? 1 : sliding.dilations[i]);
  }
  const Shape none(x.rank(), 0);
  const Value phases =
      split_into_phases(pad(weights, 0, none, none, holes), sliding.strides, groups);
  Shape starts = none;
  for (int64_t i = 0; i < rank; ++i) {
    // Only as much padding as the wanted outputs need.
    const int64_t stride = sliding.strides[i];
    const Size reach = (phases.dim(i) - 1) * overlap.dilations[i];
    overlap.low.push_back(max(reach - floor_div(sliding.low[i], stride), 0));
    overlap.high.push_back(max(ceil_div(sliding.low[i] + space[i], stride) - x.dim(i + 1), 0));
    starts[i + 1] = (overlap.low[i] - reach) * stride + sliding.low[i];
  }
  const Value y =
      interleave_phases(conv(x, phases, overlap, groups), sliding.strides, groups, weights.dim(1));
  return slice(y, starts, joined(joined({y.dim(0)}, space), {y.dim(-1)}), Ints(y.rank(), 1));
}

// The gradient is the window of a convolution in which the batch and the channels trade places, as
// do the strides and the dilations. No patch of the input is ever stored.
Value conv_weights_gradient(Value x, Value gradient, const Windows& windows, int64_t groups) {
  if (groups > 1 && x.dim(-1) == groups) {
    return depthwise_weights_gradient(x, gradient, windows, groups);
  }
  const int64_t rank = windows.rank();
  const Size members = floor_div(x.dim(-1), groups);
  const Value taps = move_axis(with_some_space(gradient), 0, -2);
  Sliding swapped{windows.sliding.dilations, windows.sliding.strides, windows.sliding.low, {}};
  for (int64_t i = 0; i < rank; ++i) {
    const Size last_start = (windows.window[i] - 1) * swapped.strides[i];
    const Size end = last_start + window_span(taps.dim(i), swapped.dilations[i]);
    swapped.high.push_back(max(end - swapped.low[i] - windows.space[i], 0));
  }
  Ints order = axes_between(1, rank + 2);
  order.insert(order.begin(), rank + 2);
  order.push_back(0);
  const Value grouped = reshape(x, joined(sub_shape(x.shape(), 0, rank + 1), {groups, members}));
  const Value images = reshape(transpose(grouped, order),
                               joined(joined({members}, windows.space), {x.dim(0) * groups}));
  const Value sums = move_axis(conv(images, taps, swapped, groups), 0, -2);
  return slice(sums, Shape(x.rank(), 0), joined(windows.window, {members, gradient.dim(-1)}),
               Ints(x.rank(), 1));
}

}  // namespace brz
