// Ops that cut a tensor, or extend it at its borders.
#include <algorithm>
#include <cstdlib>

#include "importers/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// A start or end of a slice, counted from the front and clamped to `low` and `high`.
Size slice_bound(const Integer& bound, const Size& dim, int64_t low, const Size& high) {
  if (!bound.known) {
    Graph& graph = bound.computed.graph();
    const Value given = bound.computed;
    const Value position = select(given < 0, given + size_value(graph, dim), given);
    // A symbol cannot be negative, and the bound may be -1.
    return to_size(clamp(position, low, size_value(graph, high)) + 1) - 1;
  }
  const Size& given = *bound.known;
  if (given.is_constant() && given.constant() >= kMaxSymbolValue) return high;
  if (given.is_constant() && given.constant() <= -kMaxSymbolValue) return min(low, high);
  // In this form x[k:] and x[:-k] get one size, and x[-k:] and x[:-k] add up to the whole.
  if (provably_lt(given, 0)) return min(dim - min(-given, dim - low), high);
  const Size is_negative = min(max(-given, 0), 1);
  return min(max(given + dim * is_negative, low), high);
}

Integers slice_bounds(const OnnxNode& node, std::string_view name, int64_t index) {
  return node.opset() < 10 ? to_integers(node.integers(name)) : node.integer_inputs(index);
}

Value slice_one_axis(Value x, int64_t axis, const Integer& first, const Integer& last,
                     const Integer& step) {
  const Size& dim = x.dim(axis);
  const int64_t stride = std::clamp(step.known->constant(), -kMaxSymbolValue, kMaxSymbolValue);
  if (stride == 0) fail_invalid("a step cannot be 0");
  const Size high = stride > 0 ? dim : dim - 1;
  const Size start = slice_bound(first, dim, 0, high);
  const Size end = slice_bound(last, dim, stride > 0 ? 0 : -1, high);
  const Size span = max(stride > 0 ? end - start : start - end, 0);
  return slice_axis(x, axis, start, ceil_div(span, std::abs(stride)), stride);
}

/// The same for a step that is not a constant.
Value gather_one_axis(Value x, int64_t axis, const Integer& first, const Integer& last,
                      const Integer& step) {
  Graph& graph = x.graph();
  const Value dim = size_value(graph, x.dim(axis));
  const Value stride = clamp(step.value(graph), -kMaxSymbolValue, kMaxSymbolValue);
  check(not_equal(stride, 0), "a step cannot be 0");
  const Value before = minimum(apply(Op::sign, stride), 0);
  const auto bound = [&](const Integer& given, Operand low) {
    const Value position = given.value(graph);
    return clamp(select(position < 0, position + dim, position), low, dim + before);
  };
  const Value start = bound(first, 0);
  const Value span = maximum((bound(last, before) - start) * apply(Op::sign, stride), 0);
  const Size count = to_size((span + abs(stride) - 1) / abs(stride));
  return gather(x, {count_to(graph, count) * stride + start}, axis, false);
}

Value slice_axes(const OnnxNode& node) {
  Value x = node.input(0);
  const Integers starts = slice_bounds(node, "starts", 1);
  const Integers ends = slice_bounds(node, "ends", 2);
  const Ints axes = normalize_axes(node.axes(3).value_or(all_axes(std::ssize(starts))), x.rank());
  const Integers steps =
      node.has_input(4) ? node.integer_inputs(4) : to_integers(Ints(axes.size(), 1));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail_invalid("it has {} starts, {} ends and {} steps for {} axes", starts.size(), ends.size(),
                 steps.size(), axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool is_regular = steps[i].known && steps[i].known->is_constant();
    x = (is_regular ? slice_one_axis : gather_one_axis)(x, axes[i], starts[i], ends[i], steps[i]);
  }
  return x;
}

Shape split_sizes(const OnnxNode& node, const Size& total) {
  if (node.has_input(1)) return to_sizes(node.integer_inputs(1));
  if (node.has("split")) return to_sizes(to_integers(node.integers("split")));
  const int64_t parts = node.output_count();
  if (!node.has("num_outputs")) return Shape(parts, floor_div(total, parts));
  const Size chunk = ceil_div(total, parts);
  Shape sizes;
  for (int64_t i = 0; i < parts; ++i) {
    sizes.push_back(min(chunk * (i + 1), total) - min(chunk * i, total));
  }
  return sizes;
}

Values split(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis(0, x.rank());
  const Shape sizes = split_sizes(node, x.dim(axis));
  if (std::ssize(sizes) != node.integer("num_outputs", node.output_count())) {
    fail_invalid("it has {} sizes for {} outputs", sizes.size(), node.output_count());
  }
  return cut_into(x, axis, sizes);
}

/// Extends one axis with elements of `x` itself.
Value pad_from_within(Value x, int64_t axis, const Size& low, const Size& high,
                      std::string_view mode) {
  if (low == 0 && high == 0) return x;
  Graph& graph = x.graph();
  const Value last = size_value(graph, x.dim(axis) - 1);
  Value index = count_to(graph, low + x.dim(axis) + high) - size_value(graph, low);
  if (mode == "edge") index = clamp(index, 0, last);
  if (mode == "wrap") index = floor_mod(index, last + 1);
  if (mode == "reflect") index = last - abs(apply(Op::rem, abs(index), last * 2) - last);
  return gather(x, {index}, axis, false);
}

Value pad_borders(const OnnxNode& node) {
  Value x = node.input(0);
  const Integers amounts = node.opset() < 11
                               ? to_integers(node.integers(node.opset() < 2 ? "paddings" : "pads"))
                               : node.integer_inputs(1);
  const Ints axes = normalize_axes(node.axes(3).value_or(all_axes(x.rank())), x.rank());
  if (amounts.size() != 2 * axes.size()) {
    fail_invalid("it has {} pads for {} axes", amounts.size(), axes.size());
  }
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    low[axes[i]] = amounts[i].signed_size();
    high[axes[i]] = amounts[i + axes.size()].signed_size();
  }
  const std::string_view mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    const bool has_fill = node.has_input(2) && element_count(node.input(2).shape()) != 0;
    return pad_or_crop(x, has_fill ? Operand(node.scalar_input(2)) : node.real("value", 0), low,
                       high);
  }
  for (const int64_t axis : axes) {
    x = pad_axis(x, 0, axis, min(low[axis], 0), min(high[axis], 0));
    x = pad_from_within(x, axis, max(low[axis], 0), max(high[axis], 0), mode);
  }
  return x;
}

Value center_crop_pad(const OnnxNode& node) {
  Value x = node.input(0);
  const Shape target = to_sizes(node.integer_inputs(1));
  const Ints axes = normalize_axes(node.integers("axes", all_axes(x.rank())), x.rank());
  if (target.size() != axes.size())
    fail_invalid("it has {} sizes for {} axes", target.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = target[i] - x.dim(axes[i]);
    const Size low = floor_div(max(growth, 0), 2) - floor_div(max(-growth, 0), 2);
    x = pad_axis(x, 0, axes[i], low, growth - low);
  }
  return x;
}

}  // namespace

Rules slicing_rules() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Pad", pad_borders},
      {"Slice", slice_axes},
      {"Split", split},
  };
}

}  // namespace brz::onnx
