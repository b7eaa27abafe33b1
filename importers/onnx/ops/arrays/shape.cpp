// Ops that ask for a shape, or give the same elements another one.
#include <algorithm>
#include <ranges>

#include "formulas/formulas.h"
#include "formulas/layouts.h"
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

/// A 0 in a reshape's target stands for the operand's size on that axis.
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

/// A symbolic size may be 0 too. Exporters take it from a shape and mean it, so it stays 0 where it
/// follows from the operand's emptiness, and where copying would give an empty operand elements.
void replace_symbolic_zeros(Integers& target, Value x) {
  Shape copies(target.size(), 0);
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    const std::optional<Size>& size = target[axis].known;
    if (size && !size->is_constant() && axis < x.rank() && !is_positive_unless_empty(*size, x)) {
      copies[axis] = is_zero(*size) * x.dim(axis);
    }
  }
  if (copies == Shape(target.size(), 0)) return;
  Size copy_is_filled = 1;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const Size size = target[axis].known.value_or(1) + copies[axis];
    copy_is_filled = min(copy_is_filled, max(size, 0));
  }
  Size is_filled = 1;
  for (const Size& size : x.shape()) is_filled = min(is_filled, size);
  const Size may_copy = max(is_filled, 1 - copy_is_filled);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (std::optional<Size>& size = target[axis].known) *size += copies[axis] * may_copy;
  }
}

Value reshape_to(const OnnxNode& node) {
  const Value x = node.input(0);
  Integers target = node.opset() < 5 ? to_integers(node.integers("shape")) : node.integer_inputs(1);
  if (!node.flag("allowzero")) {
    replace_zeros(target, x);
    replace_symbolic_zeros(target, x);
  }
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
    if (node.decide(is_one_value(node.graph(), x.dim(axis)))) axes.push_back(axis);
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
  return permute_axes(x, node.integers("perm", reversed));
}

Value expand(const OnnxNode& node) {
  const Value x = node.input(0);
  return broadcast_to(x, broadcast_shapes(x.shape(), node.shape_input(1)));
}

Value tile_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  return tile(x, node.shape_input(1));
}

/// The size on `other` of the first part that is not empty on `axis`. A size that the model
/// fixes is taken to be that one. It is absent where all parts agree.
std::optional<Size> size_of_first_filled(const Values& parts, int64_t axis, int64_t other) {
  const auto agrees = [&](Value part) { return part.dim(other) == parts.front().dim(other); };
  if (std::ranges::all_of(parts, agrees)) return std::nullopt;
  const auto is_filled = [&](Value part) { return provably_le(1, part.dim(axis)); };
  const auto is_fixed = [&](Value part) {
    return part.dim(other).is_constant() && part.dim(other) != 0 && part.dim(axis) != 0;
  };
  const auto fixed = std::ranges::find_if(parts, is_fixed);
  if (fixed != parts.end()) return fixed->dim(other);
  const auto filled = std::ranges::find_if(parts, is_filled);
  if (filled != parts.end()) return filled->dim(other);
  Graph& graph = parts.front().graph();
  Value size = size_value(graph, parts.front().dim(other));
  for (const Value part : parts | std::views::reverse) {
    size = select(size_value(graph, part.dim(axis)) > 0, size_value(graph, part.dim(other)), size);
  }
  return to_size(size);
}

/// As in other runtimes, the other sizes of a part that is empty on the axis do not count.
Value concatenate(const OnnxNode& node) {
  Values parts = node.inputs();
  const int64_t rank = node.input(0).rank();
  const int64_t axis = node.axis(1, rank);
  const auto has_other_rank = [&](Value part) { return part.rank() != rank; };
  if (std::ranges::any_of(parts, has_other_rank)) return concat(parts, axis);
  for (const int64_t other : all_axes(rank)) {
    const std::optional<Size> size =
        other == axis ? std::nullopt : size_of_first_filled(parts, axis, other);
    for (Value& part : parts) {
      if (!size || provably_le(1, part.dim(axis))) continue;
      Shape shape = part.shape();
      shape[other] = *size;
      part = reshape(part, shape);
    }
  }
  return concat(parts, axis);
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
