// Ops that cut a tensor, or extend it at its borders.
#include "formulas/formulas.h"
#include "formulas/positions.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Integers slice_bounds(const OnnxNode& node, std::string_view name, int64_t index) {
  return node.opset() < 10 ? to_integers(node.integers(name)) : node.integer_inputs(index);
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
    const Size& dim = x.dim(axes[i]);
    x = select_along(x, axes[i], select_range(x.graph(), dim, starts[i], ends[i], steps[i], 0));
  }
  return x;
}

Shape split_sizes(const OnnxNode& node, const Size& total) {
  if (node.has_input(1)) return node.shape_input(1);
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
  const Shape target = node.shape_input(1);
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
