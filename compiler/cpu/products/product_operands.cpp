#include "compiler/cpu/products/product_operands.h"

#include "ir/analysis/queries.h"

namespace brz {
namespace {

enum class Steps : uint8_t { channels, last_taps, both };

Steps choose_steps(const Node& product, const Node& geometry, const ProductShape& shape) {
  if (geometry.op != Op::conv || geometry.sizes("low").back() != 0 ||
      geometry.sizes("high").back() != 0) {
    return Steps::channels;
  }
  const Value input = product.operands[0];
  const Index index = symbolic_index(input.shape(), "x");
  const Size position = locate(input, index).position;
  const Size& last = index[index.size() - 2];
  if (stride_along(position, index.back()) != 1)
    return estimate(shape.taps.back()) >= estimate(shape.channels) ? Steps::last_taps
                                                                   : Steps::channels;
  const bool contiguous = geometry.integer("groups") == 1 &&
                          geometry.integers("dilations").back() == 1 && !last.is_constant() &&
                          stride_along(position, last) == shape.channels;
  return contiguous ? Steps::both : Steps::channels;
}

}  // namespace

Size with(const Size& size, const Size& variable, const Size& value) {
  return variable.is_constant() ? size : substitute(size, *variable.as_symbol(), value);
}

std::optional<Size> stride_along(const Size& position, const Size& variable) {
  return variable.is_constant() ? Size(1) : linear_coefficient(position, *variable.as_symbol());
}

ProductOperands::ProductOperands(KernelFrame& frame, const Node& product)
    : geometry(geometry_of(product)),
      shape(geometry),
      per_step(product.op == Op::interleaved_product ? product.integer("step") : 1),
      batch(frame.fresh_index(element_count(shape.batch))),
      row(frame.fresh_index(shape.row_count())),
      column(frame.fresh_index(shape.columns)) {
  const Steps steps = choose_steps(product, geometry, shape);
  Shape outer = shape.taps;
  outer.push_back(floor_div(shape.channels, per_step));
  Shape inner(outer.size(), 1);
  if (steps != Steps::last_taps) std::swap(outer.back(), inner.back());
  if (steps != Steps::channels) std::swap(outer[outer.size() - 2], inner[inner.size() - 2]);
  segment = frame.fresh_index(element_count(outer));
  step = frame.fresh_index(element_count(inner));
  Index tap = delinearize(segment, outer);
  const Index within = delinearize(step, inner);
  for (size_t axis = 0; axis < tap.size(); ++axis) tap[axis] += within[axis];
  const Size channel = tap.back() * per_step;
  tap.pop_back();

  ProductIndices indices(geometry, {batch, row, tap, channel, column});
  left = locate(product.operands[0], indices.left.index);
  left_conditions = std::move(indices.left.conditions);
  if (&geometry == &product) {
    right = locate(product.operands[1], indices.right);
  } else if (product.op == Op::winograd) {
    right = {without_reshapes(product.operands[2]),
             locate(geometry.operands[1], indices.right).position};
  } else {
    Value unpacked = geometry.operands[1];
    if (unpacked.op() == Op::cast) unpacked = unpacked.node->operands.front();
    right = {product.operands[1], locate(unpacked, indices.right).position};
  }
  result = std::move(indices.result);

  const std::optional<Size> stride = stride_along(left.position, step);
  if (!stride || (!left_conditions.empty() && !step.is_constant() && *stride != per_step))
    fail_internal("the left operand of {} is not packed", describe(product));
  left_stride = *stride;
  left_start = with(left.position, step, 0);
  if (!left_conditions.empty()) return;
  const Size offset = left_start - with(left_start, segment, 0);
  if (row.is_constant() || !uses_symbol(offset, *row.as_symbol())) {
    left_offset = offset;
    left_start = left_start - offset;
  }
  rows_lie_evenly = stride_along(left_start, row).has_value();
}

}  // namespace brz
