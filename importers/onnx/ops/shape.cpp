// Ops that ask for a shape, or give the same elements another one.
#include <algorithm>

#include "importers/formulas.h"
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

/// Any of the sizes that are computed at run time may turn out to be the -1.
void replace_computed_wildcard(Integers& target, Value x) {
  if (std::ranges::all_of(target, [](const Integer& size) { return size.known.has_value(); }))
    return;
  Value others = size_value(x.graph(), 1);
  for (const Integer& size : target) others = others * abs(size.value(x.graph()));
  const Value rest = size_value(x.graph(), element_count(x.shape())) / others;
  for (Integer& size : target) {
    if (!size.known) size.computed = select(equal(size.computed, -1), rest, size.computed);
  }
}

Value reshape_to(const OnnxNode& node) {
  const Value x = node.input(0);
  Integers target = node.opset() < 5 ? to_integers(node.integers("shape")) : node.integer_inputs(1);
  if (!node.flag("allowzero")) replace_zeros(target, x);
  const auto wildcard =
      std::ranges::find_if(target, [](const Integer& size) { return size.is(-1); });
  if (wildcard == target.end()) {
    replace_computed_wildcard(target, x);
    return reshape(x, to_sizes(target));
  }
  wildcard->known = 1;
  Shape shape = to_sizes(target);
  // Sizes that both shapes have cancel first, which gives an answer even where they are 0.
  Shape given = x.shape();
  Size divisor = 1;
  for (const Size& size : shape) {
    const auto same = std::ranges::find(given, size);
    if (same == given.end()) {
      divisor *= size;
    } else {
      given.erase(same);
    }
  }
  if (divisor == 0) fail_invalid("the size -1 is ambiguous beside a size of 0");
  shape[wildcard - target.begin()] = floor_div(element_count(given), divisor);
  return reshape(x, shape);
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
    const Size& size = x.dim(axis);
    const Size distance = max(size - 1, 1 - size);
    const Value is_one = sizes(node.graph(), {DType::boolean, {}}, {1 - min(distance, 1)});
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

Value tile(const OnnxNode& node) {
  const Value x = node.input(0);
  const Shape repeats = to_sizes(node.integer_inputs(1));
  if (std::ssize(repeats) != x.rank())
    fail_invalid("it has {} repeats for {}", repeats.size(), x.type());
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return reshape(broadcast_to(reshape(x, spaced), repeated), merged);
}

Value concatenate(const OnnxNode& node) {
  const int64_t axis = node.axis(1, node.input(0).rank());
  return concat(node.inputs(), axis);
}

int64_t block_size(const OnnxNode& node) {
  const int64_t block = node.integer("blocksize");
  if (block < 1) fail_invalid("the block size cannot be {}", block);
  return block;
}

bool is_depth_first(const OnnxNode& node) { return node.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Value depth_to_space(const OnnxNode& node) {
  const Value x = node.input_of_rank(0, 4);
  const Size block = block_size(node);
  const Size depth = floor_div(x.dim(1), block * block);
  const Shape channels =
      is_depth_first(node) ? Shape{block, block, depth} : Shape{depth, block, block};
  const Value split = reshape(x, joined(joined({x.dim(0)}, channels), {x.dim(2), x.dim(3)}));
  const Ints order = is_depth_first(node) ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3};
  return reshape(transpose(split, order), {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Value space_to_depth(const OnnxNode& node) {
  const Value x = node.input_of_rank(0, 4);
  const Size block = block_size(node);
  const Size height = floor_div(x.dim(2), block);
  const Size width = floor_div(x.dim(3), block);
  const Value split = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  const Ints order = is_depth_first(node) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4};
  return reshape(transpose(split, order), {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace

Rules shape_rules() {
  return {
      {"Concat", concatenate}, {"DepthToSpace", depth_to_space}, {"Expand", expand},
      {"Flatten", flatten},    {"Reshape", reshape_to},          {"Shape", shape_of},
      {"Size", size_of},       {"SpaceToDepth", space_to_depth}, {"Squeeze", squeeze_axes},
      {"Tile", tile},          {"Transpose", permute},           {"Unsqueeze", unsqueeze_axes},
  };
}

}  // namespace brz::onnx
