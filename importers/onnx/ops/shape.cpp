// Ops that ask for a shape, or give the same elements another one.
#include <algorithm>

#include "importers/formulas.h"
#include "importers/layouts.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value shape_of(const OnnxNode& node) {
  const Value x = node.input(0);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = node.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound("start", 0);
  return shape_value(node.graph(),
                     sub_shape(x.shape(), start, std::max(start, bound("end", x.rank()))));
}

Value size_of(const OnnxNode& node) {
  return size_value(node.graph(), element_count(node.input(0).shape()));
}

/// A 0 in a reshape's target stands for the operand's size on that axis. A symbolic size does not,
/// even where it is 0: exporters take it from a shape, and mean it.
void replace_zeros(Integers& target, Value x) {
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    Integer& size = target[axis];
    if (size.is(0)) {
      if (axis >= x.rank()) fail_invalid("it copies the size of axis {} from {}", axis, x.type());
      size.known = x.dim(axis);
    } else if (!size.known && axis < x.rank()) {
      size.computed =
          select(equal(size.computed, 0), size_value(x.graph(), x.dim(axis)), size.computed);
    }
  }
}

Value reshape_to(const OnnxNode& node) {
  const Value x = node.input(0);
  Integers target = node.opset() < 5 ? to_integers(node.integers("shape")) : node.integer_inputs(1);
  if (!node.flag("allowzero")) replace_zeros(target, x);
  return reshape_with_wildcard(x, target, Zeros::count);
}

Value flatten(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(1, x.rank());
  return reshape(x, {element_count(sub_shape(x.shape(), 0, axis)),
                     element_count(sub_shape(x.shape(), axis, x.rank()))});
}

Value squeeze_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  Ints axes = normalize_axes(node.axes(1).value_or(Ints()), x.rank());
  if (!axes.empty()) return squeeze(x, axes);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Value is_one = is_one_value(node.graph(), x.dim(axis));
    const std::optional<bool> known = node.known_outcome(is_one);
    if (!known) throw Undecided(is_one);
    if (*known) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Value unsqueeze_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  const std::optional<Ints> axes = node.axes(1);
  if (!axes) fail_invalid("its axes are missing");
  return unsqueeze(x, normalize_axes(*axes, x.rank() + std::ssize(*axes)));
}

Value permute(const OnnxNode& node) {
  const Value x = node.input(0);
  Ints reversed = all_axes(x.rank());
  std::ranges::reverse(reversed);
  const Ints permutation = normalize_axes(node.integers("perm", reversed), x.rank());
  if (std::ssize(permutation) != x.rank()) {
    fail_invalid("[{}] is not a permutation of the axes of {}", join(permutation), x.type());
  }
  return transpose(x, permutation);
}

Value expand(const OnnxNode& node) {
  const Value x = node.input(0);
  return broadcast_to(x, broadcast_shapes(x.shape(), to_sizes(node.integer_inputs(1))));
}

Value tile_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  return tile(x, to_sizes(node.integer_inputs(1)));
}

Value concatenate(const OnnxNode& node) {
  const int64_t axis = node.axis(1, node.input(0).rank());
  return concat(node.inputs(), axis);
}

bool is_depth_first(const OnnxNode& node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Value to_space(const OnnxNode& node) {
  return depth_to_space(node.input_of_rank(0, 4), node.integer("blocksize"), is_depth_first(node));
}

Value to_depth(const OnnxNode& node) {
  return space_to_depth(node.input_of_rank(0, 4), node.integer("blocksize"), is_depth_first(node));
}

}  // namespace

Rules shape_rules() {
  return {
      {"Concat", concatenate}, {"DepthToSpace", to_space}, {"Expand", expand},
      {"Flatten", flatten},    {"Reshape", reshape_to},    {"Shape", shape_of},
      {"Size", size_of},       {"SpaceToDepth", to_depth}, {"Squeeze", squeeze_axes},
      {"Tile", tile_axes},     {"Transpose", permute},     {"Unsqueeze", unsqueeze_axes},
  };
}

}  // namespace brz::onnx
