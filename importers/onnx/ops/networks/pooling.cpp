// Pools, in the model's own layout.
#include "formulas/formulas.h"
#include "importers/onnx/ops/networks/window.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// A window over all axes of the input, the first two included.
struct Pool {
  Ints window;
  Sliding sliding;
  Shape overhang;  // the part of `sliding.high` that only `ceil_mode` adds

  Value apply(Value x, Op combine) const { return reduce_window(x, combine, window, sliding); }
};

Pool pool_of(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  if (!node.has("kernel_shape")) fail_invalid("the attribute 'kernel_shape' is missing");
  Ints window = window_attribute(node, "kernel_shape", x.rank() - 2, 1);
  Sliding sliding = window_sliding(node, spatial_shape(x), to_shape(window));
  for (Ints* ones : {&window, &sliding.strides, &sliding.dilations})
    ones->insert(ones->begin(), 2, 1);
  for (Shape* zeros : {&sliding.low, &sliding.high}) zeros->insert(zeros->begin(), 2, 0);

  const bool overhangs = node.flag("ceil_mode") && !auto_pad(node).starts_with("SAME");
  const Shape overhang = overhangs ? add_overhang(sliding, to_shape(window)) : Shape(x.rank(), 0);
  return {window, sliding, overhang};
}

/// The position in the flattened input of the first maximum in each window.
Value positions_of_maxima(Value x, Value maxima, const Pool& pool, bool column_major) {
  Graph& graph = x.graph();
  const auto spatial = [](auto list) {
    list.erase(list.begin(), list.begin() + 2);
    return list;
  };
  const Sliding& all = pool.sliding;
  const Shape space = spatial_shape(x);
  const Windows windows{
      to_shape(spatial(pool.window)),
      {spatial(all.strides), spatial(all.dilations), spatial(all.low), spatial(all.high)},
      space,
      spatial_shape(maxima)};
  Value within =
      move_axis(windows.positions_of_maxima(move_axis(x, 1, -1), move_axis(maxima, 1, -1)), -1, 1);
  Value position =
      flat_position({index_along(maxima, 0), index_along(maxima, 1)}, sub_shape(x.shape(), 0, 2));
  if (!column_major) return position * size_value(graph, element_count(space)) + within;
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Value size = size_value(graph, x.dim(axis));
    position = position * size + apply(Op::rem, within, size);
    within = within / size;
  }
  return position;
}

Values max_pool(const OnnxNode& node) {
  const Pool pool = pool_of(node);
  const Value maxima = pool.apply(node.input(0), Op::max);
  if (!node.has_output(1)) return {maxima};
  return {maxima, positions_of_maxima(node.input(0), maxima, pool, node.flag("storage_order"))};
}

/// How many elements each window averages: those of the input, and perhaps of its padding.
Value window_counts(const OnnxNode& node, Pool pool, DType dtype) {
  const Value x = node.input(0);
  Shape counted = joined({1, 1}, spatial_shape(x));
  if (node.flag("count_include_pad")) {
    for (int64_t i = 0; i < x.rank(); ++i) {
      counted[i] += std::exchange(pool.sliding.low[i], 0) + pool.sliding.high[i] - pool.overhang[i];
    }
    pool.sliding.high = pool.overhang;
  }
  const Shape none(x.rank(), 0);
  if (pool.sliding.low == none && pool.sliding.high == none) {
    return size_as(node.graph(), element_count(to_shape(pool.window)), dtype);
  }
  return pool.apply(full(node.graph(), {dtype, counted}, 1), Op::add);
}

Value average_pool(const OnnxNode& node) {
  const Pool pool = pool_of(node);
  const Value sums = pool.apply(widen(node.input(0)), Op::add);
  return cast(sums / window_counts(node, pool, sums.dtype()), node.input(0).dtype());
}

template <class Sum>
Value lp_norm(const OnnxNode& node, const Sum& sum) {
  const Value x = widen(node.input(0));
  const double p = node.real("p", 2);
  const Value norm = p == 2 ? sqrt(sum(square(x))) : pow(sum(pow(abs(x), p)), 1 / p);
  return cast(norm, node.input(0).dtype());
}

Value lp_pool(const OnnxNode& node) {
  return lp_norm(node, [&](Value powers) { return pool_of(node).apply(powers, Op::add); });
}

Ints spatial_axes(const OnnxNode& node) {
  return axes_between(2, node.input_of_min_rank(0, 2).rank());
}

Value global_average_pool(const OnnxNode& node) { return mean(node.input(0), spatial_axes(node)); }

Value global_max_pool(const OnnxNode& node) {
  return reduce(node.input(0), Op::max, spatial_axes(node), true);
}

Value global_lp_pool(const OnnxNode& node) {
  return lp_norm(node,
                 [&](Value powers) { return reduce(powers, Op::add, spatial_axes(node), true); });
}

Value max_unpool(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 3);
  const Pool pool = pool_of(node);
  Shape shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    shape.push_back((x.dim(i) - 1) * pool.sliding.strides[i] + pool.window[i] -
                    pool.sliding.low[i] - pool.sliding.high[i]);
  }
  if (node.has_input(2)) shape = node.shape_input(2);
  const Value zeros = full(node.graph(), {x.dtype(), {element_count(shape)}}, 0);
  return reshape(scatter(zeros, x, {node.input(1)}, 0, false), shape);
}

}  // namespace

Rules pooling_rules() {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_average_pool},
      {"GlobalLpPool", global_lp_pool},
      {"GlobalMaxPool", global_max_pool},
      {"LpPool", lp_pool},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace brz::onnx
