#include <algorithm>
#include <cmath>

#include "ir/analysis/contents.h"
#include "ir/builder.h"
#include "ir/checks/requirements.h"
#include "passes/cleanup/simplify_rules.h"

namespace brz {
namespace {

Value source_of(Value x) { return x.node->operands.front(); }

bool all_zero(const auto& list) {
  return std::ranges::all_of(list, [](const auto& item) { return item == 0; });
}

Value simplify_reshape(Value x, const Shape& shape) {
  if (x.op() != Op::reshape) return x.shape() == shape ? x : Value();
  // One reshape can check only one count at run time.
  const Size count = element_count(x.shape());
  if (count != element_count(shape) && count != element_count(source_of(x).shape())) return {};
  return reshape(source_of(x), shape);
}

Value simplify_transpose(Value x, const Ints& permutation, const Shape& shape) {
  if (x.op() == Op::transpose) {
    return transpose(source_of(x), permuted(x.node->integers("permutation"), permutation));
  }
  Ints moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return x.dim(axis) == 1; });
  if (std::ranges::is_sorted(moved)) return reshape(x, shape);
  if (x.op() != Op::broadcast) return {};
  const Value source = source_of(x);
  return broadcast_to(transpose(unsqueeze(source, all_axes(x.rank() - source.rank())), permutation),
                      shape);
}

Value simplify_broadcast(Value x, const Shape& shape) {
  if (x.op() == Op::broadcast) return broadcast_to(source_of(x), shape);
  Shape padded(shape.size() - x.shape().size(), 1);
  padded.insert(padded.end(), x.shape().begin(), x.shape().end());
  return padded == shape ? reshape(x, shape) : Value();
}

Value simplify_slice(const Node& node) {
  const Value x = node.operands.front();
  Shape starts = node.sizes("starts");
  Ints steps = node.integers("steps");
  if (x.op() != Op::slice) {
    const bool whole =
        node.type() == x.type() && all_zero(starts) && steps == Ints(steps.size(), 1);
    return whole ? x : Value();
  }
  // A joined slice would be checked against the larger tensor.
  if (!runtime_requirements(node).empty()) return {};
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t inner_step = x.node->integers("steps")[i];
    starts[i] = x.node->sizes("starts")[i] + starts[i] * inner_step;
    steps[i] = checked_mul(steps[i], inner_step);
  }
  return slice(source_of(x), std::move(starts), node.type().shape, std::move(steps));
}

/// One slice for two that follow each other on `axis` in the same tensor, as a split's results do.
Value joined_slices(Value first, Value second, int64_t axis) {
  if (first.op() != Op::slice || second.op() != Op::slice || source_of(first) != source_of(second))
    return {};
  Shape starts = first.node->sizes("starts");
  starts[axis] += first.dim(axis);
  const Ints steps(starts.size(), 1);
  if (second.node->sizes("starts") != starts || first.node->integers("steps") != steps ||
      second.node->integers("steps") != steps || !is_static({first.dim(axis), second.dim(axis)})) {
    return {};
  }
  Shape shape = first.shape();
  shape[axis] += second.dim(axis);
  return slice(source_of(first), first.node->sizes("starts"), shape, steps);
}

Value simplify_concat(const Node& node) {
  const int64_t axis = node.integer("axis");
  Values parts = node.operands;
  std::erase_if(parts, [&](Value part) { return part.dim(axis) == 0; });
  for (size_t i = parts.size(); i-- > 1;) {
    if (const Value both = joined_slices(parts[i - 1], parts[i], axis)) {
      parts[i - 1] = both;
      parts.erase(parts.begin() + static_cast<int64_t>(i));
    }
  }
  const bool simpler = parts.size() == 1 || parts.size() < node.operands.size();
  return simpler && !parts.empty() ? concat(std::move(parts), axis) : Value();
}

/// A gather of one known position is a slice.
Value simplify_gather(const Node& node) {
  if (node.operands.size() != 2 || element_count(node.operands[1].shape()) != 1) return {};
  const std::optional<Shape> contents = known_contents(node.operands[1]);
  if (!contents) return {};
  const Value data = node.operands[0];
  const int64_t axis = node.integer("axis");
  Size position = contents->front();
  if (node.integer("wrap") != 0 && provably_lt(position, 0)) position += data.dim(axis);
  // The slice reports a position past the end, but needs to know that it is not to be wrapped.
  if (!provably_nonnegative(contents->front()) && position == contents->front()) return {};
  return reshape(slice_axis(data, axis, position, 1), node.type().shape);
}

Value simplify_reduce(const Node& node) {
  const Value x = node.operands.front();
  const Ints& axes = node.integers("axes");
  const bool trivial = std::ranges::all_of(axes, [&](int64_t axis) { return x.dim(axis) == 1; });
  return trivial ? reshape(x, node.type().shape) : Value();
}

/// Zeros around the spatial axes become the convolution's own padding.
Value simplify_conv(const Node& node) {
  const Node& padding = *node.operands.front().node;
  if (padding.op != Op::pad || !all_zero(padding.integers("interior"))) return {};
  const std::optional<Tensor> fill = splat_value(padding.operands[1]);
  const Shape& low = padding.sizes("low");
  const Shape& high = padding.sizes("high");
  if (!fill || fill->double_at(0) != 0 || std::signbit(fill->double_at(0)) ||
      !all_zero(Shape{low.front(), low.back(), high.front(), high.back()})) {
    return {};
  }
  Sliding sliding = sliding_of(node);
  for (size_t i = 0; i < sliding.low.size(); ++i) {
    sliding.low[i] += low[i + 1];
    sliding.high[i] += high[i + 1];
  }
  return reshape(conv(padding.operands[0], node.operands[1], sliding, node.integer("groups")),
                 node.type().shape);
}

}  // namespace

Value simplify_structure(const Node& node) {
  const Value x = node.operands.front();
  const Shape& shape = node.type().shape;
  if (has_trait(node.op, Trait::view) && !(node.op == Op::broadcast && x.op() == Op::constant)) {
    if (const std::optional<Tensor> splat = splat_value(x)) {
      return broadcast_to(constant(x.graph(), *splat), shape);
    }
  }
  if (has_trait(node.op, Trait::product) && element_count(node.operands[1].shape()) == 0) {
    return full(x.graph(), node.type(), 0);
  }
  switch (node.op) {
    case Op::reshape: return simplify_reshape(x, shape);
    case Op::transpose: return simplify_transpose(x, node.integers("permutation"), shape);
    case Op::broadcast:
      return x.op() == Op::constant && x.shape() != shape ? Value() : simplify_broadcast(x, shape);
    case Op::slice: return simplify_slice(node);
    case Op::pad:
      return all_zero(node.sizes("low")) && all_zero(node.sizes("high")) &&
                     all_zero(node.integers("interior"))
                 ? x
                 : Value();
    case Op::concat: return simplify_concat(node);
    case Op::gather: return simplify_gather(node);
    case Op::reduce: return simplify_reduce(node);
    case Op::conv: return simplify_conv(node);
    default: return {};
  }
}

}  // namespace brz
