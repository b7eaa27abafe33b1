// Ops that only pick and move elements by their positions.
#include "formulas/layouts.h"
#include "formulas/positions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

/// Without the axis of a complex tensor's parts.
int64_t rank_of(const AtenNode& node) {
  return node.input(0).rank() - (node.is_complex(0) ? 1 : 0);
}

Value same(const AtenNode& node) { return node.input(0); }

Value permute(const AtenNode& node) {
  Ints order = normalize_axes(node.integers(1), rank_of(node));
  if (node.is_complex(0)) order.push_back(rank_of(node));
  return transpose(node.input(0), order);
}

Value swap_axes(const AtenNode& node) {
  const int64_t rank = rank_of(node);
  if (rank < 2) return node.input(0);
  Ints order = all_axes(node.input(0).rank());
  std::swap(order[node.has(1) ? node.axis(1, rank) : 0],
            order[node.has(2) ? node.axis(2, rank) : 1]);
  return transpose(node.input(0), order);
}

Value broadcast_in_axes(const AtenNode& node) {
  const Value x = node.input(0);
  const Ints axes = node.integers(2);
  Shape spread(node.shape().size(), 1);
  for (size_t i = 0; i < axes.size(); ++i) spread[axes[i]] = x.dim(static_cast<int64_t>(i));
  return broadcast_to(reshape(x, spread), node.shape());
}

Selection range_on(const AtenNode& node, const Size& size) {
  return select_range(node.graph(), size, node.has("start") ? node.position("start") : Integer{0},
                      node.has("end") ? node.position("end") : Integer{INT64_MAX},
                      node.position("step"), -1);
}

Value slice_of(const AtenNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis("dim", rank_of(node));
  Selection range = range_on(node, x.dim(axis));
  if (node.knows_shape()) range.count = node.shape()[axis];
  return select_along(x, axis, range);
}

Value select_one(const AtenNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis("dim", rank_of(node));
  const Integer index = node.position("index");
  if (index.known && provably_nonnegative(*index.known)) return take(x, axis, *index.known);
  if (index.known && provably_lt(*index.known, 0)) return take(x, axis, *index.known + x.dim(axis));
  return pick(x, axis, index.value(node.graph()), true);
}

Values split_by_results(const AtenNode& node) {
  const int64_t axis = node.axis("dim", rank_of(node));
  Values parts;
  Size start = 0;
  for (size_t i = 0; i < node.result_count(); ++i) {
    const Size size = node.op().starts_with("unbind") ? 1 : node.shape(i)[axis];
    parts.push_back(slice_axis(node.input(0), axis, start, size));
    start += size;
  }
  return parts;
}

/// A vector without elements may join tensors of any rank.
Value concatenate(const AtenNode& node) {
  const int64_t rank = std::ssize(node.shape());
  Values parts;
  for (const Value part : node.inputs(0)) {
    if (part.shape() != Shape{0}) parts.push_back(cast(part, node.dtype()));
  }
  if (parts.empty()) return full(node.graph(), {node.dtype(), node.shape()}, 0);
  return concat(parts, node.axis("dim", rank));
}

/// `x` with `part` in the place of the elements from `start` on.
Value with_part(Value x, int64_t axis, const Size& start, Value part) {
  const Size end = start + part.dim(axis);
  Values parts = {slice_axis(x, axis, 0, start), cast(part, x.dtype()),
                  slice_axis(x, axis, end, x.dim(axis) - end)};
  std::erase_if(parts, [&](Value each) { return each.dim(axis) == 0; });
  return parts.empty() ? x : concat(parts, axis);
}

Value scatter_slice(const AtenNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis("dim", rank_of(node));
  if (node.is_complex(0) != node.is_complex(1))
    fail_unsupported("it mixes real and complex numbers");
  Shape shape = x.shape();
  Selection range = range_on(node, x.dim(axis));
  if (node.input(1).rank() == x.rank() && node.input(1).dim(axis) != 1)
    range.count = node.input(1).dim(axis);
  shape[axis] = range.count;
  const Value part = broadcast_to(cast(node.input(1), x.dtype()), shape);
  if (range.step == 1 && !range.listed) return with_part(x, axis, range.start, part);
  return scatter(x, part, {range.positions(node.graph())}, axis, false);
}

Value scatter_selection(const AtenNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis("dim", x.rank());
  const Value given = node.position("index").value(node.graph());
  const Value size = size_value(node.graph(), x.dim(axis));
  if (!node.known_real("index"))
    check((given < size) & (given >= -size), "an index is out of range");
  Shape row = x.shape();
  row.erase(row.begin() + axis);
  return select(equal(index_along(x, axis), select(given < 0, given + size, given)),
                unsqueeze(broadcast_to(cast(node.input(1), x.dtype()), row), {axis}), x);
}

/// With the two axes of a diagonal last, and the positions on each.
struct Diagonal {
  Ints order;
  Values positions;

  Diagonal(const AtenNode& node, const Size& length) {
    const int64_t rank = node.input(0).rank();
    const Ints last = {node.axis("dim1", rank), node.axis("dim2", rank)};
    order = all_axes(rank);
    std::erase_if(order, [&](int64_t axis) { return axis == last[0] || axis == last[1]; });
    order.insert(order.end(), last.begin(), last.end());
    const int64_t offset = node.integer("offset");
    const Value steps = count_to(node.graph(), length);
    positions = {steps + std::max<int64_t>(-offset, 0), steps + std::max<int64_t>(offset, 0)};
  }
};

Value diagonal_of(const AtenNode& node) {
  const Diagonal diagonal(node, node.shape().back());
  return gather(transpose(node.input(0), diagonal.order), diagonal.positions, -2, false);
}

Value scatter_diagonal(const AtenNode& node) {
  const Value part = cast(node.input(1), node.dtype());
  const Diagonal diagonal(node, part.dim(-1));
  return transpose(
      scatter(transpose(node.input(0), diagonal.order), part, diagonal.positions, -2, false),
      inverse_permutation(diagonal.order));
}

Value unfold(const AtenNode& node) {
  const Value x = node.with_axis(0);
  const int64_t axis = node.axis("dimension", x.rank());
  const Size count = node.input(0).rank() == 0 ? 1 : node.shape()[axis];
  const Value starts = count_to(node.graph(), count) * node.input("step");
  const Value positions = unsqueeze(starts, {1}) + count_to(node.graph(), node.shape().back());
  return move_axis(pick(x, axis, positions), axis + 1, -1);
}

// For these two the package passes the tensor that owns the memory, and the order of its axes
// there.

Value strided_positions(const AtenNode& node) {
  const Shape shape = node.sizes("size");
  const Shape strides = node.sizes("stride");
  Value positions = broadcast_to(node.input("storage_offset"), shape);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis)
    positions = positions + index_along(positions, axis) * size_value(node.graph(), strides[axis]);
  return positions;
}

Value strided(const AtenNode& node) {
  return pick(flattened(transpose(node.input(0), node.integers("order"))), 0,
              strided_positions(node));
}

Value scatter_strided(const AtenNode& node) {
  const Ints order = node.integers("order");
  const Value memory = transpose(node.input(0), order);
  const Value updated = scatter(flattened(memory), cast(node.input(1), node.dtype()),
                                {strided_positions(node)}, 0, false);
  return transpose(reshape(updated, memory.shape()), inverse_permutation(order));
}

Value resized(const AtenNode& node) {
  const Value elements = flattened(node.input(0));
  return pad_axis(elements, 0, 0, 0, element_count(node.shape()) - elements.dim(0));
}

Value flip(const AtenNode& node) {
  Value x = node.with_axis(0);
  for (const int64_t axis : normalize_axes(node.integers(1), x.rank())) x = reverse(x, axis);
  return x;
}

Value repeated(const AtenNode& node) {
  const Shape counts = node.sizes(1);
  const Value x = node.input(0);
  return tile(unsqueeze(x, all_axes(std::ssize(counts) - x.rank())), counts);
}

/// The amounts come in pairs, from the last axis on.
Value padded(const AtenNode& node) {
  const Value x = node.input(0);
  const Shape amounts = node.sizes("pad");
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  for (int64_t pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    low[rank_of(node) - 1 - pair] = amounts[2 * pair];
    high[rank_of(node) - 1 - pair] = amounts[(2 * pair) + 1];
  }
  if (node.is_complex(0) && node.known_real("value") != 0)
    fail_unsupported("Braze pads complex numbers only with 0");
  return pad_or_crop(x, cast(node.input("value"), x.dtype()), low, high);
}

Value padded_from_within(const AtenNode& node) {
  Value x = node.input(0);
  const Shape amounts = node.sizes("padding");
  for (int64_t pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    x = pad_from_within(x, x.rank() - 1 - pair, amounts[2 * pair], amounts[(2 * pair) + 1],
                        node.op().starts_with("reflection") ? "reflect" : "edge");
  }
  return x;
}

Value padding_gradient(const AtenNode& node) {
  Value gradient = node.operand(0);
  const Shape amounts = node.sizes("padding");
  for (int64_t pair = 0; pair < std::ssize(amounts) / 2; ++pair) {
    const int64_t axis = gradient.rank() - 1 - pair;
    Shape shape = gradient.shape();
    shape[axis] = node.shape()[axis];
    const Value sources = padded_positions(node.graph(), shape[axis], amounts[2 * pair],
                                           amounts[(2 * pair) + 1], "edge");
    gradient = scatter(full(node.graph(), {gradient.dtype(), shape}, 0), gradient, {sources}, axis,
                       false, Op::add);
  }
  return gradient;
}

Value reinterpreted(const AtenNode& node) {
  const Value x = node.input(0);
  if (byte_width(x.dtype()) != byte_width(node.dtype()))
    fail_unsupported("Braze cannot view elements as ones of another width");
  return bitcast(x, node.dtype());
}

}  // namespace

Rules view_rules() {
  using N = const AtenNode&;
  return {
      {"alias clone detach lift_fresh lift_fresh_copy prims.clone prims.copy_strided prims.view_of",
       same, Complex::taken},
      {"as_strided prims.as_strided", strided},
      {"as_strided_scatter", scatter_strided},
      {"cat prims.cat", concatenate},
      {"constant_pad_nd", padded, Complex::taken},
      {"diagonal", diagonal_of},
      {"diagonal_scatter", scatter_diagonal},
      {"expand", [](N node) { return broadcast_to(node.input(0), node.shape()); }, Complex::taken},
      {"flip prims.rev", flip},
      {"permute prims.transpose", permute, Complex::taken},
      {"prims.broadcast_in_dim", broadcast_in_axes},
      {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
       "replication_pad3d",
       padded_from_within},
      {"repeat", repeated},
      {"replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward",
       padding_gradient},
      {"resize", resized},
      {"select.int", select_one, Complex::taken},
      {"select_scatter", scatter_selection},
      {"slice.Tensor", slice_of, Complex::taken},
      {"slice_scatter", scatter_slice, Complex::taken},
      {"split.Tensor split_with_sizes unbind.int", split_by_results, Complex::taken},
      {"t transpose.int", swap_axes, Complex::taken},
      {"unfold", unfold},
      {"view _unsafe_view squeeze squeeze.dim squeeze.dims unsqueeze view_as_complex view_as_real "
       "prims.collapse_view prims.reshape prims.split_dim prims.squeeze",
       [](N node) { return reshape(node.input(0), node.shape()); }, Complex::taken},
      {"view.dtype", reinterpreted},
  };
}

}  // namespace brz::aten
