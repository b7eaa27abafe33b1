#include "compiler/kernel/panels.h"

#include <algorithm>

#include "ir/analysis/indexing.h"
#include "ir/builder.h"
#include "passes/cloning.h"

namespace brz {
namespace {

Shape with_last(const Shape& shape, size_t dropped, const Shape& last) {
  Shape result(shape.begin(), shape.end() - static_cast<int64_t>(dropped));
  result.insert(result.end(), last.begin(), last.end());
  return result;
}

}  // namespace

bool has_plain_rows(Value x, int64_t axis) {
  constexpr int kMaxViews = 8;
  Index index = symbolic_index(x.shape(), "i");
  const Size column = index[x.rank() + axis];
  for (int views = 0; views < kMaxViews && has_trait(x.op(), Trait::view); ++views) {
    index = operand_index(*x.node, index);
    x = x.node->operands.front();
    if (!column.is_constant() &&
        linear_coefficient(linearize(index, x.shape()), *column.as_symbol()) != 1) {
      return false;
    }
  }
  return !is_free(*x.node);
}

Value with_plain_rows(Value x) { return has_plain_rows(x) ? x : stored(x); }

Value padded_axis(Value x, int64_t axis, int64_t multiple) {
  Shape high(x.rank(), 0);
  high[normalize_axis(axis, x.rank())] = round_up(x.dim(axis), multiple) - x.dim(axis);
  return pad(x, 0, Shape(x.rank(), 0), high);
}

Value stored_panels(Value matrices, int64_t width, int64_t interleaved) {
  const Value padded = padded_axis(matrices, -1, width);
  const Size rows = floor_div(padded.dim(-2), interleaved);
  const Size panels = ceil_div(matrices.dim(-1), width);
  if (interleaved == 1)
    return stored(
        move_axis(reshape(padded, with_last(padded.shape(), 1, {panels, width})), -2, -3));
  const Value split =
      reshape(padded, with_last(padded.shape(), 2, {rows, interleaved, panels, width}));
  return stored(reshape(move_axis(move_axis(split, -3, -1), -3, -4),
                        with_last(padded.shape(), 2, {panels, rows, width * interleaved})));
}

Value in_panels(Value matrices, int64_t width, int64_t interleaved) {
  if (matrices.op() == Op::broadcast) {
    const Value source = matrices.node->operands.front();
    if (source.rank() >= 2 && source.dim(-1) == matrices.dim(-1) &&
        source.dim(-2) == matrices.dim(-2)) {
      return broadcast_to(in_panels(source, width, interleaved), matrices.shape());
    }
  }
  Value rows = move_axis(stored_panels(matrices, width, interleaved), -3, -2);
  const Size columns = rows.dim(-2) * width;
  if (interleaved > 1)
    rows = move_axis(reshape(rows, with_last(rows.shape(), 1, {width, interleaved})), -1, -3);
  return slice_axis(reshape(rows, with_last(matrices.shape(), 1, {columns})), -1, 0,
                    matrices.dim(-1));
}

Value in_panels(const Node& conv, Value weights, int64_t width, int64_t interleaved) {
  const int64_t groups = conv.integer("groups");
  const Shape by_group = {element_count(with_last(weights.shape(), 1, {})), groups,
                          floor_div(weights.dim(-1), groups)};
  const Value packed = in_panels(move_axis(reshape(weights, by_group), 1, 0), width, interleaved);
  return reshape(move_axis(packed, 0, 1), weights.shape());
}

Value gathered_from_panels(const Node& gather, Value table) {
  return stored(
      gather.graph->add({Op::gather, {table, gather.operands[1]}, gather.attributes}).result());
}

Value interleaved_product(const Node& product, Attributes attributes, Value left, Value right,
                          int64_t step, Value bounds) {
  std::vector<Node*> members;
  for (Value view = right; has_trait(view.op(), Trait::view); view = view.node->operands.front())
    members.insert(members.begin(), view.node);
  const Values wide = {cast(left, product.type().dtype), cast(right, product.type().dtype)};
  if (wide[0] != left) {
    members.insert(members.begin(), wide[0].node);
    members.push_back(wide[1].node);
  }
  Graph& graph = *product.graph;
  Node& sums = graph.add({product.op, wide, std::move(attributes)});
  members.push_back(&sums);
  const Origin origin = graph.origin;
  Node& whole =
      outline(Op::interleaved_product, {{"step", step}}, members, sums.results(), std::identity());
  // They are listed in the order of their first uses.
  if (whole.operands.front() != left) {
    std::ranges::reverse(whole.operands);
    std::ranges::reverse(whole.regions.front().parameters);
  }
  if (bounds) {
    const Graph::Insertion insertion(graph, whole.regions.front());
    graph.add_parameter(bounds.type());
    whole.operands.push_back(bounds);
  }
  whole.origin = graph.origin = origin;
  return whole.result();
}

}  // namespace brz
