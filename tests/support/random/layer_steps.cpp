// Steps shaped like the layers of real models.
#include <cmath>
#include <numbers>

#include "tests/support/random/generator.h"
#include "tests/support/random/sliding.h"

namespace brz::testing {
namespace {

/// Floats that a layer takes: an earlier value of which `suits` approves, or one of this shape.
Tracked activations(Generator& g, const std::function<bool(const Tracked&)>& suits,
                    const std::function<Shape()>& shape) {
  if (const auto earlier = g.find(suits); earlier && g.random.chance(0.7)) {
    return g.as_floats(*earlier);
  }
  const DType dtype = g.float_dtype();
  return g.leaf({dtype, shape()}, {-1, 1, false}, 1);
}

/// Now and then an integer product, whose result is exact.
Tracked maybe_quantized(Generator& g, const Tracked& x) {
  return x.is_exact() && g.random.chance(0.12) ? cast(x * 60, g.random_dtype(is_integer)) : x;
}

/// Scaled so that sums of `terms` products keep their operand's magnitude.
Tracked weights(Generator& g, const Type& type, double terms) {
  const double limit = is_float(type.dtype) ? 1 / std::sqrt(std::max(terms, 1.0)) : 100;
  return g.leaf(type, {-limit, limit, false}, 0.25);
}

Tracked per_channel(Generator& g, const Tracked& x, int64_t axis) {
  Shape shape(x.rank() - axis, 1);
  shape.front() = x.shape()[axis];
  return g.leaf({x.dtype(), shape}, {-1, 1, false}, 0.15);
}

Tracked activation(Generator& g, const Tracked& x) {
  if (!is_float(x.dtype())) return apply(Op::max, x, 0);
  switch (g.random.integer(0, 5)) {
    case 0: return tame(x, 1);
    case 1: return apply(Op::tanh, x);
    case 2: return x * apply(Op::logistic, x);
    case 3: return x * 0.5 * (apply(Op::erf, x / number(x, std::numbers::sqrt2)) + 1);
    default: return apply(Op::max, x, 0);
  }
}

Tracked epilogue(Generator& g, Tracked x, int64_t channel_axis) {
  if (g.random.chance(0.1)) g.offer(x);
  if (g.random.chance(0.6)) x = x + per_channel(g, x, channel_axis);
  if (g.random.chance(0.25)) {
    x = x * per_channel(g, x, channel_axis);
    x = x + per_channel(g, x, channel_axis);
  }
  if (g.random.chance(0.3)) x = x + tame(g.companion(x), 2);
  return g.random.chance(0.6) ? activation(g, x) : x;
}

Tracked multiply(Generator& g, const Tracked& a, const Tracked& b) {
  return sum_of_products(matmul(a.value, b.value), a, b, g.ranges.most(a.value.dim(-1)));
}

Tracked project(Generator& g, const Tracked& x, const Size& columns) {
  const Size depth = x.value.dim(-1);
  const bool transposed = g.random.chance(0.3);
  Tracked w = weights(g, {x.dtype(), transposed ? Shape{columns, depth} : Shape{depth, columns}},
                      g.ranges.most(depth));
  if (transposed) w = moved(transpose(w.value, {1, 0}), w);
  return multiply(g, x, w);
}

Tracked dense(Generator& g) {
  const auto suits = [&](const Tracked& x) {
    return x.rank() > 0 && g.ranges.most(x.value.dim(-1)) <= 300;
  };
  const Tracked x = activations(g, suits, [&] {
    Shape shape{g.random_size(0, 70), g.random.chance(0.2) ? 150 : g.random_size(0, 70)};
    if (g.random.chance(0.3)) shape.insert(shape.begin(), g.random_size(0, 3));
    return shape;
  });
  const Tracked operand = maybe_quantized(g, x);
  const Tracked y = project(g, operand, g.random_size(0, g.random.pick({17, 70, 130})));
  return epilogue(g, y, y.rank() - 1);
}

Tracked batched_product(Generator& g) {
  const Tracked a = maybe_quantized(g, g.as_floats(g.with_axes(2)));
  if (g.ranges.most(a.value.dim(-1)) > 100) throw GiveUp();
  if (g.random.chance(0.3)) return multiply(g, a, moved(move_axis(a.value, -1, -2), a));
  Shape shape(a.shape().begin(), a.shape().end() - 2);
  for (Size& size : shape) size = g.random.chance(0.2) ? 1 : size;
  shape.push_back(a.value.dim(-1));
  shape.push_back(g.random_size(0, 33));
  const Tracked y = multiply(g, a, weights(g, {a.dtype(), shape}, g.ranges.most(a.value.dim(-1))));
  return epilogue(g, y, y.rank() - 1);
}

/// The reduction of an empty axis is broadcast back to nothing, so its value does not matter.
Tracked along(Generator& g, const Tracked& x, Op combine, int64_t axis) {
  return combined(reduce(x.value, combine, {axis}, true), x, combine,
                  g.ranges.most(x.shape()[axis]), false);
}

Tracked mean(Generator& g, const Tracked& x, int64_t axis) {
  const Tracked sum = along(g, x, Op::add, axis);
  const double count = std::max(1.0, g.ranges.most(x.shape()[axis]));
  // The bounds on a sum grow at least as fast as its count, so the largest count is the worst.
  const Tracked facts = sum * (1 / count);
  return moved(sum.value / cast(size_value(g.graph, x.shape()[axis]), x.dtype()), facts);
}

Tracked softmax(Generator& g, const Tracked& x, int64_t axis) {
  const Tracked shifted = x - along(g, x, Op::max, axis);
  const Tracked powers = apply(Op::exp, assume(shifted, std::max(shifted.low, -80.0), 0));
  const Tracked total = along(g, powers, Op::add, axis);
  return assume(powers / assume(total, 1, std::max(total.high, 1.0)), 0, 1);
}

Tracked layer_norm(Generator& g, const Tracked& x, int64_t axis) {
  const Tracked centered = x - mean(g, x, axis);
  const Tracked squares = centered * centered;
  // A tiny epsilon would blow up the rounding errors of a row of nearly equal elements.
  return centered / apply(Op::sqrt, mean(g, assume(squares, 0, squares.high), axis) + 0.5);
}

Tracked normalization(Generator& g) {
  const Tracked x = g.as_floats(g.with_axes());
  const int64_t axis = g.random.chance(0.7) ? x.rank() - 1 : g.random_axis(x);
  const auto normalize = g.random.chance(0.5) ? softmax : layer_norm;
  Tracked y;
  if (g.random.chance(0.3)) {
    const Values results =
        composite(Op::composite, {{"name", "normalization"}}, {x.value}, [&](const Values& inner) {
          y = normalize(g, moved(inner[0], x), axis);
          return Values{y.value};
        });
    y.value = results[0];
  } else {
    y = normalize(g, x, axis);
  }
  return normalize == softmax ? y : epilogue(g, y, axis);
}

Tracked attention(Generator& g) {
  const int64_t heads = g.random.integer(1, 3);
  const int64_t width = g.random.pick({4, 8, 16, 20});
  const DType dtype = g.float_dtype();
  const Shape shape{g.random_size(0, 3), g.random_size(0, 33), heads * width};
  const Tracked x = g.leaf({dtype, shape}, {-1, 1, false}, 1);
  const auto split_heads = [&](const Ints& permutation) {
    const Tracked y = tame(project(g, x, heads * width), 1);
    return moved(transpose(reshape(y.value, {shape[0], shape[1], heads, width}), permutation), y);
  };
  const Tracked queries = split_heads({0, 2, 1, 3});
  const Tracked keys = split_heads({0, 2, 3, 1});
  const Tracked values = split_heads({0, 2, 1, 3});
  Tracked scores = multiply(g, queries, keys) * (1 / std::sqrt(static_cast<double>(width)));
  if (g.random.chance(0.5)) {
    scores = scores + g.leaf({dtype, {shape[0], 1, 1, shape[1]}}, {-4, 0, false}, 1);
  }
  Tracked mixed = assume(multiply(g, softmax(g, scores, 3), values), values.low, values.high);
  // A row of softmax sums to 1, and each element is off by a share of itself that is a few times
  // the scores' error.
  mixed.error = 8 * scores.error + values.error;
  return moved(reshape(transpose(mixed.value, {0, 2, 1, 3}), shape), mixed) + x;
}

/// Images with their channels on `channel_axis`, which is 1 or -1.
Tracked images(Generator& g, int64_t channel_axis) {
  const auto suits = [&](const Tracked& x) {
    if (x.rank() < 3 || x.rank() > 5) return false;
    const Size& channels = x.value.dim(channel_axis);
    return channels.is_constant() && channels.constant() > 0 && channels.constant() <= 48;
  };
  return activations(g, suits, [&] {
    const int64_t axes = g.random.pick({1, 2, 2, 2, 3});
    Shape shape{g.random.chance(0.5) ? 1 : g.random_size(0, 2)};
    for (int64_t i = 0; i < axes; ++i) {
      shape.push_back(g.random_size(g.random.pick({0, 5, 5}), Ints{70, 17, 7}[axes - 1]));
    }
    shape.insert(channel_axis == 1 ? shape.begin() + 1 : shape.end(),
                 g.random.pick({1, 3, 4, 6, 8, 16, 17, 32}));
    return shape;
  });
}

Tracked convolution(Generator& g) {
  const bool channels_first = g.random.chance(0.5);
  Tracked x = maybe_quantized(g, images(g, channels_first ? 1 : -1));
  if (channels_first) x = moved(move_axis(x.value, 1, -1), x);
  const int64_t channels = x.value.dim(-1).constant();
  const int64_t groups =
      g.random.pick<int64_t>({1, 1, 1, channels, channels % 2 == 0 ? 2 : channels});
  const int64_t outputs = groups * (groups == 1          ? g.random.pick({1, 5, 8, 16, 24, 33, 70})
                                    : groups == channels ? g.random.pick({1, 1, 1, 2})
                                                         : g.random.pick({1, 3, 8, 17}));
  Window window;
  for (int64_t axis = 1; axis < x.rank() - 1; ++axis) window.slide_along(g, x.shape()[axis]);

  const int64_t group_channels = channels / groups;
  const double terms = window.taps() * static_cast<double>(group_channels);
  Shape shape = to_shape(window.sizes);
  const Shape ends =
      channels_first ? Shape{outputs, group_channels} : Shape{group_channels, outputs};
  shape.insert(channels_first ? shape.begin() : shape.end(), ends.begin(), ends.end());
  Tracked w = weights(g, {x.dtype(), shape}, terms);
  if (channels_first) {
    Ints permutation = all_axes(x.rank());
    permutation.erase(permutation.begin(), permutation.begin() + 2);
    permutation.insert(permutation.end(), {1, 0});
    w = moved(transpose(w.value, permutation), w);
  }
  Tracked y = sum_of_products(conv(x.value, w.value, window.sliding, groups), x, w, terms);
  if (channels_first) y = moved(move_axis(y.value, -1, 1), y);
  return epilogue(g, y, channels_first ? 1 : y.rank() - 1);
}

Tracked pooling(Generator& g) {
  const bool channels_first = g.random.chance(0.5);
  const Tracked x = images(g, channels_first ? 1 : -1);
  Window window;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool spatial = axis != 0 && axis != (channels_first ? 1 : x.rank() - 1);
    spatial ? window.slide_along(g, x.shape()[axis]) : window.skip_axis();
  }
  const Op combine = g.random.pick({Op::max, Op::add});
  const Tracked y = combined(reduce_window(x.value, combine, window.sizes, window.sliding), x,
                             combine, window.taps(), window.may_be_empty);
  return combine == Op::add ? y / number(y, window.taps()) : y;
}

}  // namespace

std::vector<StepKind> layer_steps() {
  return {{9, dense},     {4, batched_product}, {7, normalization},
          {2, attention}, {12, convolution},    {3, pooling}};
}

}  // namespace brz::testing
