// Pools with a sliding window, and their gradients.
#include "formulas/images/windows.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

int64_t space_rank(const AtenNode& node) { return node.op()[node.op().find("pool") + 4] - '0'; }

/// An operand as `[n, space..., c]`. It need not have a batch.
Value image_of(const AtenNode& node, const char* name) {
  const Value x = node.input(name);
  return move_axis(x.rank() == space_rank(node) + 1 ? unsqueeze(x, {0}) : x, 1, -1);
}

Value channels_first(Value x) { return move_axis(x, -1, 1); }

struct Pool {
  Windows windows;
  Shape overhang;  // the part of the high padding that only `ceil_mode` adds

  explicit Pool(const AtenNode& node) {
    const auto setting = [&](const char* name, Ints otherwise) {
      Ints list = node.integers(name);
      if (list.empty()) list = std::move(otherwise);
      list.resize(space_rank(node), list.at(0));
      return list;
    };
    const Ints window = setting("kernel_size", {});
    const Shape padding = to_shape(setting("padding", {0}));
    Sliding sliding = {setting("stride", window), setting("dilation", {1}), padding, padding};
    overhang =
        node.flag("ceil_mode") ? add_overhang(sliding, to_shape(window)) : Shape(window.size(), 0);
    const Shape space = space_of(image_of(node, "self"));
    windows = {to_shape(window), sliding, space, window_places(space, to_shape(window), sliding)};
  }

  Value divisors(const AtenNode& node) const {
    const DType dtype = node.working_dtype();
    if (node.has("divisor_override")) return node.operand("divisor_override");
    Windows counted = windows;
    if (node.flag("count_include_pad")) {
      for (int64_t i = 0; i < windows.rank(); ++i)
        counted.space[i] += std::exchange(counted.sliding.low[i], 0) * 2;
      counted.sliding.high = overhang;
    }
    return counted.counts(node.graph(), dtype);
  }
};

Values max_pool(const AtenNode& node) {
  const Windows windows = Pool(node).windows;
  const Value x = image_of(node, "self");
  const Value maxima = windows.pooled(x, Op::max);
  if (!node.wants(1)) return {channels_first(maxima)};
  return {channels_first(maxima), channels_first(windows.positions_of_maxima(x, maxima))};
}

Value max_pool_gradient(const AtenNode& node) {
  return channels_first(
      Pool(node).windows.routed(widen(image_of(node, "grad_output")), image_of(node, "indices")));
}

Value adaptive_max_pool_gradient(const AtenNode& node) {
  const Shape shape = node.shape();
  const int64_t first = std::ssize(shape) - space_rank(node);
  const Size planes = element_count(sub_shape(shape, 0, first));
  const auto by_plane = [&](Value x) {
    return reshape(x, {planes, element_count(sub_shape(x.shape(), first, x.rank()))});
  };
  const Value gradient = by_plane(node.operand(0));
  return scatter(by_plane(full(node.graph(), {gradient.dtype(), shape}, 0)), gradient,
                 {index_along(gradient, 0), by_plane(node.input("indices"))}, 0, false, Op::add);
}

Value average_pool(const AtenNode& node) {
  const Pool pool(node);
  return channels_first(pool.windows.pooled(widen(image_of(node, "self")), Op::add) /
                        pool.divisors(node));
}

Value average_pool_gradient(const AtenNode& node) {
  const Pool pool(node);
  const Value shares = widen(image_of(node, "grad_output")) / pool.divisors(node);
  return channels_first(pool.windows.sum_over_covers(
      node.graph(), [&](const Windows::Cover& cover) { return cover.of_window(shares); }));
}

}  // namespace

Rules pooling_rules() {
  return {
      {"adaptive_max_pool2d_backward adaptive_max_pool3d_backward", adaptive_max_pool_gradient},
      {"avg_pool1d avg_pool2d avg_pool3d", average_pool},
      {"avg_pool2d_backward avg_pool3d_backward", average_pool_gradient},
      {"max_pool2d_with_indices max_pool3d_with_indices", max_pool},
      {"max_pool2d_with_indices_backward max_pool3d_with_indices_backward", max_pool_gradient},
  };
}

}  // namespace brz::aten
