#include "formulas/images/convolutions.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/integers.h"

namespace brz {
namespace {

/// A transposed convolution as plain ones. The output at `place * stride + phase` meets only the
/// weights at `tap * stride + phase`, so a plain convolution can compute phases as channels, and no
/// time goes into the zeros between the inputs. Where the stride does not divide the window, the
/// first phases have one tap more:
///
///   window 5, stride 3:  phases 0 and 1 have the weights (0, 3) and (1, 4), and phase 2 has (2)
///
/// Each kind gets its own convolution. A weight of 0 in place of the missing tap would turn an
/// infinity outside the window into NaN.
class Phases {
 public:
  Phases(Value x, Value weights, const Sliding& sliding, int64_t groups, const Shape& space,
         DType dtype)
      : x_(cast(x, dtype)), weights_(weights), sliding_(sliding), groups_(groups), space_(space) {
    for (int64_t i = 0; i < rank(); ++i) {
      // Only as much padding as the wanted outputs need.
      const int64_t stride = sliding.strides[i];
      const Size fewest_taps = stride == 1 ? window(i) : max(floor_div(window(i), stride), 1);
      first_place_.push_back(min(reach(fewest_taps, i), floor_div(sliding.low[i], stride)));
      high_.push_back(max(ceil_div(sliding.low[i] + space[i], stride) - x.dim(i + 1), 0));
    }
  }

  Value result() const {
    Shape missing(weights_.rank(), 0);
    for (int64_t i = 0; i < rank(); ++i)
      missing[i] = round_up(window(i), sliding_.strides[i]) - window(i);
    // With the channels last, whatever is stored on the way has long rows.
    const Value by_window = move_axis(move_axis(weights_, 1, -1), 0, -1);
    Value phases = from_axis(0, pad(by_window, 0, Shape(weights_.rank(), 0), missing));
    // Picking among the parts for each element costs more than a copy.
    if (phases.op() == Op::concat) phases = stored(phases);
    Shape merged;
    for (int64_t i = 0; i < rank(); ++i)
      merged.push_back(phases.dim((2 * i) + 1) * sliding_.strides[i]);
    const Value y = reshape(phases, image_shape(x_.dim(0), merged, phases.dim(-1) * groups_));
    Shape starts(y.rank(), 0);
    for (int64_t i = 0; i < rank(); ++i) {
      starts[i + 1] = sliding_.low[i] - first_place_[i] * sliding_.strides[i];
    }
    return slice(y, starts, image_shape(y.dim(0), space_, y.dim(-1)), Ints(y.rank(), 1));
  }

 private:
  int64_t rank() const { return x_.rank() - 2; }
  const Size& window(int64_t i) const { return weights_.dim(i + 2); }
  Size reach(const Size& taps, int64_t i) const { return (taps - 1) * sliding_.dilations[i]; }

  /// `[n, (places, phases)..., groups, o / groups]`. The window's axes before `i` have been split:
  /// `weights` is `[(taps, phases)..., window..., o / groups, c]`, padded to whole taps.
  Value from_axis(int64_t i, Value weights) const {
    if (i == rank()) return convolved(weights);
    const int64_t axis = 2 * i;
    const int64_t stride = sliding_.strides[i];
    const Size taps = ceil_div(window(i), stride);
    Shape split = weights.shape();
    split[axis] = stride;
    split.insert(split.begin() + axis, taps);
    const Value table = reshape(weights, split);
    const auto part = [&](const Size& tap_count, const Size& first_phase, const Size& phase_count) {
      const Value phases = slice_axis(table, axis + 1, first_phase, phase_count);
      return from_axis(i + 1, reverse(slice_axis(phases, axis, 0, tap_count), axis));
    };
    const Size longer = mod(window(i), stride);
    if (longer == 0) return part(taps, 0, stride);
    const Value front = part(taps, 0, longer);
    const int64_t phase_axis = 2 + (2 * i);
    if (taps == 1) return pad_axis(front, 0, phase_axis, 0, stride - longer);
    return concat({front, part(taps - 1, longer, stride - longer)}, phase_axis);
  }

  Value convolved(Value weights) const {
    const Size members = floor_div(weights.dim(-1), groups_);
    Sliding overlap{.dilations = sliding_.dilations, .high = high_};
    Shape taps;
    Shape channels = {groups_};
    Ints tap_axes;
    Ints channel_axes = {-1, -2};
    for (int64_t i = 0; i < rank(); ++i) {
      taps.push_back(weights.dim(2 * i));
      channels.push_back(weights.dim((2 * i) + 1));
      tap_axes.push_back(2 * i);
      channel_axes.push_back((2 * i) + 1);
      overlap.low.push_back(reach(taps[i], i) - first_place_[i]);
    }
    channels.push_back(weights.dim(-2));
    Ints order = tap_axes;
    order.insert(order.end(), channel_axes.begin(), channel_axes.end());
    order.push_back(-3);
    const Value grouped = reshape(weights, joined(outer_shape(weights), {groups_, members}));
    const Value filter =
        reshape(transpose(grouped, order), joined(taps, {members, element_count(channels)}));
    const Value y = conv(x_, cast(filter, x_.dtype()), overlap, groups_);
    return interleaved(reshape(y, joined(outer_shape(y), channels)));
  }

  /// From `[n, places..., groups, phases..., o / groups]`.
  Value interleaved(Value y) const {
    Ints order = {0};
    for (int64_t i = 0; i < rank(); ++i) order.insert(order.end(), {1 + i, rank() + 2 + i});
    order.insert(order.end(), {rank() + 1, (2 * rank()) + 2});
    return transpose(y, order);
  }

  Value x_;
  Value weights_;
  const Sliding& sliding_;
  int64_t groups_;
  const Shape& space_;
  Shape first_place_;  // that each convolution computes
  Shape high_;
};

/// Multiplies each pixel by the whole window, and adds the products where they land.
Value scattered_products(Value x, Value weights, const Sliding& sliding, int64_t groups,
                         const Shape& space) {
  const int64_t rank = x.rank() - 2;
  const Shape places = space_of(x);
  const Shape window = sub_shape(weights.shape(), 2, weights.rank());
  const Size members = floor_div(weights.dim(0), groups);
  const Size outputs = weights.dim(1) * groups;
  const Size taps = element_count(window);
  const Value grouped = reshape(weights, {groups, members, weights.dim(1), taps});
  const Value filter =
      reshape(transpose(grouped, {1, 0, 3, 2}), joined(Shape(rank, 1), {members, taps * outputs}));
  const Value by_group = reshape(conv(widen(x), widen(filter), {}, groups),
                                 {x.dim(0), element_count(places), groups, taps, weights.dim(1)});
  const Value products =
      reshape(move_axis(by_group, 2, 3), image_shape(x.dim(0), joined(places, window), outputs));
  Shape room = {x.dim(0)};
  for (int64_t i = 0; i < rank; ++i) {
    const Size last_start = (places[i] - 1) * sliding.strides[i];
    room.push_back(
        max(last_start + window_span(window[i], sliding.dilations[i]), sliding.low[i] + space[i]));
  }
  room.push_back(outputs);
  const Value sums =
      scatter(full(x.graph(), {products.dtype(), room}, 0), products,
              grid_positions(x.graph(), places, sliding.strides, window, sliding.dilations), 1,
              false, Op::add);
  return slice(sums, image_shape(0, sliding.low, 0), image_shape(x.dim(0), space, outputs),
               Ints(x.rank(), 1));
}

/// With one channel in a group there is no matrix to multiply, and a reduction does best.
Value depthwise_weights_gradient(Value x, Value gradient, const Windows& windows, int64_t groups) {
  const Value by_group =
      reshape(widen(gradient),
              joined(outer_shape(gradient), {groups, floor_div(gradient.dim(-1), groups)}));
  const Value terms =
      unsqueeze(widen(windows.patches(x, 0)), {-1}) * unsqueeze(by_group, windows.tap_axes());
  const Value sums = reduce(terms, Op::add, axes_between(0, 1 + windows.rank()));
  return reshape(cast(sums, x.dtype()), joined(windows.window, {1, gradient.dim(-1)}));
}

/// The weights' gradient is the window of a convolution in which the batch and the channels trade
/// places, as do the strides and the dilations. No patch of the input is ever stored.
Value swapped_conv(Value x, Value gradient, const Windows& windows, int64_t groups) {
  const int64_t rank = windows.rank();
  const Size members = floor_div(x.dim(-1), groups);
  const Value taps = move_axis(with_some_space(gradient), 0, -2);
  Sliding swapped{windows.sliding.dilations, windows.sliding.strides, windows.sliding.low, {}};
  for (int64_t i = 0; i < rank; ++i) {
    const Size last_start = (windows.window[i] - 1) * swapped.strides[i];
    const Size end = last_start + window_span(taps.dim(i), swapped.dilations[i]);
    const Size beyond = end - swapped.low[i] - windows.space[i];
    swapped.high.push_back(max(beyond, 0));
    // What a stride leaves unread at the end would give more taps than the window has.
    if (beyond.is_constant() && beyond.constant() < 0 && provably_lt(swapped.low[i], end))
      x = slice_axis(x, i + 1, 0, end - swapped.low[i]);
  }
  Ints order = axes_between(1, rank + 2);
  order.insert(order.begin(), rank + 2);
  order.push_back(0);
  const Value grouped = reshape(x, joined(sub_shape(x.shape(), 0, rank + 1), {groups, members}));
  const Value images =
      reshape(transpose(grouped, order), image_shape(members, space_of(x), x.dim(0) * groups));
  const Value sums = move_axis(conv(images, taps, swapped, groups), 0, -2);
  return slice(sums, Shape(x.rank(), 0), joined(windows.window, {members, gradient.dim(-1)}),
               Ints(x.rank(), 1));
}

Attributes attributes_of(const Windows& windows, int64_t groups) {
  const Sliding& sliding = windows.sliding;
  return {{"strides", sliding.strides},
          {"dilations", sliding.dilations},
          {"low", sliding.low},
          {"high", sliding.high},
          {"groups", groups}};
}

}  // namespace

Value transposed_conv(Value x, Value weights, const Sliding& sliding, int64_t groups,
                      const Shape& space, DType dtype) {
  const auto has_plain_phases = [&](int64_t i) {
    return sliding.strides[i] == 1 ||
           (sliding.dilations[i] == 1 && weights.dim(i + 2).is_constant());
  };
  if (std::ranges::all_of(all_axes(x.rank() - 2), has_plain_phases)) {
    return Phases(x, weights, sliding, groups, space, dtype).result();
  }
  return cast(scattered_products(x, weights, sliding, groups, space), dtype);
}

Value conv_weights_gradient(Value x, Value gradient, const Windows& windows, int64_t groups) {
  const auto formula =
      groups > 1 && x.dim(-1) == groups ? depthwise_weights_gradient : swapped_conv;
  return composite(Op::weight_gradient, attributes_of(windows, groups), {x, gradient},
                   [&](const Values& in) { return Values{formula(in[0], in[1], windows, groups)}; })
      .front();
}

Value partial_weights_gradients(Value x, Value gradient, const Windows& windows, int64_t groups,
                                const Size& parts, const Size& part) {
  const Size pixels = element_count(outer_shape(gradient));
  const Size taps = element_count(windows.window);
  const Size members = floor_div(x.dim(-1), groups);
  // Gives `[parts, groups, part, length]`, from rows of `outer` pieces with all groups in each.
  const auto in_parts = [&](Value rows, const Size& outer, const Size& inner) {
    const Value padded =
        pad_axis(reshape(rows, {pixels, outer * groups * inner}), 0, 0, 0, parts * part - pixels);
    return reshape(move_axis(reshape(padded, {parts, part, outer, groups, inner}), 3, 1),
                   {parts, groups, part, outer * inner});
  };
  const auto decomposition = [&](const Values& in) {
    const Value patches =
        windows.is_pointwise() ? in[0] : windows.patches(with_some_space(in[0]), 0);
    const Value sums = dot(move_axis(in_parts(patches, taps, members), 2, 3),
                           in_parts(in[1], 1, floor_div(gradient.dim(-1), groups)));
    return Values{reshape(move_axis(sums, 1, 2),
                          image_shape(parts, joined(windows.window, {members}), gradient.dim(-1)))};
  };
  Attributes attributes = attributes_of(windows, groups);
  attributes.push_back({"part", Shape{part}});
  return composite(Op::weight_gradient, std::move(attributes), {x, gradient}, decomposition)
      .front();
}

Windows windows_of_gradient(const Node& node) {
  const Type& type = node.type();
  return {sub_shape(type.shape, std::ssize(node.sizes("part")), type.rank() - 2), sliding_of(node),
          space_of(node.operands[0]), space_of(node.operands[1])};
}

}  // namespace brz
