// The axes over which the gradient of a broadcast is summed.
#include <algorithm>

#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// All axes of size 1, unless the shapes are the same, in rank too. Their number may be known only
/// at run time, which ranks cannot follow. So the shape goes along, for
/// `TfNode::sum_over_broadcast`, and the tensor is seldom used.
Datum stretched_axes(const TfNode& node, const Shape& own, const Shape& other) {
  Graph& graph = node.graph();
  const size_t rank = std::max(own.size(), other.size());
  const auto padded = [&](const Shape& shape) {
    return joined(Shape(rank - shape.size(), 1), shape);
  };
  const DType dtype = node.input(0).dtype();
  Value axes;
  if (is_static(own) && is_static(other)) {
    Shape found;
    for (size_t axis = 0; own != other && axis < rank; ++axis) {
      if (padded(own)[axis] == 1) found.emplace_back(static_cast<int64_t>(axis));
    }
    axes = cast(shape_value(graph, found), dtype);
  } else {
    const Origin origin = std::exchange(graph.origin, {graph.origin.sources});
    const Value sizes = shape_value(graph, padded(own));
    Value is_summed = equal(sizes, 1);
    if (own.size() == other.size())
      is_summed = is_summed & reduce(not_equal(sizes, shape_value(graph, other)), Op::bit_or, {0});
    axes = cast(take(nonzero(is_summed), 0, 0), dtype);
    graph.origin = origin;
  }
  return {Datum::Kind::axes, {axes, shape_value(graph, padded(own)), scalar(graph, dtype, 0)}};
}

Data broadcast_gradient_args(const TfNode& node) {
  const Shape a = node.shape_input(0);
  const Shape b = node.shape_input(1);
  return {stretched_axes(node, a, b), stretched_axes(node, b, a)};
}

}  // namespace

Rules gradient_shape_rules() {
  return {{"BroadcastGradientArgs", broadcast_gradient_args, "r0 r1"}};
}

}  // namespace brz::tf
