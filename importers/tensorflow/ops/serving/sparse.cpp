// Ops on sparse tensors, and those that count the numbers in sparse and ragged ones.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/positions.h"
#include "formulas/ragged/rows.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

struct Sparse {
  /// From three inputs, each `stride` after the other.
  Sparse(const TfNode& node, int64_t first, int64_t stride = 1)
      : values(node.input_of_rank(first + stride, 1)),
        shape(node.input_of_rank(first + 2 * stride, 1)) {
    const Value given = node.input_of_rank(first, 2);
    shape = with_shape(shape, {shape.dim(0).is_constant() ? shape.dim(0) : given.dim(1)});
    indices = with_shape(given, {values.dim(0), shape.dim(0)});
  }

  int64_t rank() const { return static_size(shape.dim(0), "the rank of the sparse tensor"); }
  Value coordinate(int64_t axis) const { return take(indices, 1, axis); }
  Size dim(int64_t axis) const { return to_size(take(shape, 0, axis)); }

  Value indices;
  Value values;
  Value shape;
};

/// The indices and the values, in row-major order.
Values in_order(Value indices, Value values) {
  const Value order = sorting_order(unique(indices, /*sorted=*/true)[2]);
  return {pick(indices, 0, order), pick(values, 0, order)};
}

Values reorder(const TfNode& node) {
  const Sparse x(node, 0);
  return in_order(x.indices, x.values);
}

Values fill_empty_rows(const TfNode& node) {
  Graph& graph = node.graph();
  const Sparse x(node, 0);
  const Rows given = Rows::of_numbers(x.coordinate(0), x.dim(0));
  const Rows filled = Rows::of_lengths(maximum(given.lengths(), 1));
  const Value places = scatter(full(graph, {DType::i64, {given.total}}, 0),
                               given.spread(filled.splits) + given.column_of_each(),
                               {sorting_order(x.coordinate(0))}, 0, false);
  const Value row_starts =
      pad_axis(unsqueeze(filled.row_of_each(), {1}), 0, 1, 0, x.shape.dim(0) - 1);
  return {scatter(row_starts, x.indices, {places}, 0, false),
          scatter(broadcast_to(node.scalar_input(3), {filled.total}), x.values, {places}, 0, false),
          equal(given.lengths(), 0), places};
}

Value strides_of(Value shape) {
  return running_total(shape, Op::mul, {.axis = 0, .backward = true, .exclusive = true});
}

Values reshape_sparse(const TfNode& node) {
  const Value from = node.input_of_rank(1, 1);
  const Value indices = with_shape(node.input(0), {node.input_of_rank(0, 2).dim(0), from.dim(0)});
  const Value asked = node.input_of_rank(2, 1);
  const Value is_open = equal(asked, -1);
  const Value count = reduce(from, Op::mul, {0});
  const Value to = select(is_open, count / reduce(select(is_open, 1, asked), Op::mul, {0}), asked);
  check(all_of(to >= 0) & (reduce(cast(is_open, DType::i64), Op::add, {0}) <= 1) &
            equal(reduce(to, Op::mul, {0}), count),
        "the new shape must have as many elements as the old one, and at most one size of -1");
  const Value positions = reduce(indices * strides_of(from), Op::add, {1}, /*keep_axes=*/true);
  return {apply(Op::rem, positions / strides_of(to), to), to};
}

Values slice_sparse(const TfNode& node) {
  const Sparse x(node, 0);
  const Value start = with_shape(node.input(3), x.shape.shape());
  const Value shape =
      maximum(minimum(with_shape(node.input(4), x.shape.shape()), x.shape - start), 0);
  const Value moved = x.indices - start;
  const Value kept = where_true(reduce((moved >= 0) & (moved < shape), Op::bit_and, {1}));
  return {pick(moved, 0, kept), pick(x.values, 0, kept), shape};
}

Values concat_sparse(const TfNode& node) {
  const int64_t count = node.output_count("N", 1);
  const Sparse first(node, 0, count);
  const Value is_joined =
      equal(index_along(first.shape, 0), normalize_axis(node.integer("concat_dim"), first.rank()));
  Value offset = first.shape * 0;
  Values indices;
  Values values;
  for (int64_t i = 0; i < count; ++i) {
    const Sparse part(node, i, count);
    check_all(is_joined | equal(part.shape, first.shape),
              "the shapes may differ only on the axis that is joined");
    indices.push_back(part.indices + offset);
    values.push_back(part.values);
    offset = offset + select(is_joined, part.shape, 0);
  }
  Values outputs = in_order(concat(indices, 0), concat(values, 0));
  outputs.push_back(select(is_joined, offset, first.shape));
  return outputs;
}

Value sum_sparse(const TfNode& node) {
  const Sparse x(node, 0);
  const Ints axes = normalize_axes(node.constant_input(3).to_ints(), x.rank());
  Shape shape;
  Value positions = x.coordinate(0) * 0;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      positions = positions * take(x.shape, 0, axis) + x.coordinate(axis);
      shape.push_back(x.dim(axis));
    } else if (node.flag("keep_dims")) {
      shape.emplace_back(1);
    }
  }
  check_all((x.indices >= 0) & (x.indices < x.shape), "an index lies outside the shape");
  const Value zeros = full(node.graph(), {x.values.dtype(), {element_count(shape)}}, 0);
  return reshape(scatter_combining(zeros, x.values, {positions}, false, Op::add), shape);
}

/// Numbers to count, each in a row. Without `count`, they make up one vector.
struct Numbers {
  Value values;
  Value rows;
  std::optional<Size> count;

  Shape with_rows(const Size& bins) const { return count ? Shape{*count, bins} : Shape{bins}; }
};

Numbers numbers_in(const TfNode& node) {
  if (node.op().starts_with("Ragged")) {
    const Rows rows = Rows::of_splits(node.input(0), node.input_of_rank(1, 1).dim(0));
    return {node.input(1), rows.row_of_each(), rows.count()};
  }
  if (node.op().starts_with("Sparse")) {
    const Sparse x(node, 0);
    if (x.rank() == 1) return {x.values, x.coordinate(0) * 0};
    return {x.values, x.coordinate(0), x.dim(0)};
  }
  const Value x = node.input_of_min_rank(0, 1);
  const Value rows = flattened(iota(node.graph(), {DType::i64, x.shape()}, 0));
  if (x.rank() == 1) return {x, rows * 0};
  return {flattened(node.input_of_rank(0, 2)), rows, x.dim(0)};
}

/// The sum of the weights at each position below `count`. The last input has them, or is empty.
Value tally(const TfNode& node, Value positions, const Size& count) {
  Graph& graph = node.graph();
  const Value given = node.input(node.input_count() - 1);
  const bool is_binary = node.flag("binary_output");
  const Value weights = is_binary || element_count(given.shape()) == 0
                            ? full(graph, {given.dtype(), positions.shape()}, 1)
                            : reshape(given, positions.shape());
  // The numbers that do not count have the position after the last.
  const Value zeros = full(graph, {given.dtype(), {count + 1}}, 0);
  return slice_axis(
      scatter_combining(zeros, weights, {positions}, false, is_binary ? Op::max : Op::add), 0, 0,
      count);
}

Value bins_of(const Numbers& numbers) {
  const Value bins = cast(numbers.values, DType::i64);
  check_all(bins >= 0, "the numbers to count must not be negative");
  return bins;
}

Value count_to_dense(const TfNode& node) {
  const Numbers numbers = numbers_in(node);
  const Value bins = bins_of(numbers);
  const Shape shape = numbers.with_rows(node.integer_input(node.input_count() - 2).size());
  const Value width = size_value(node.graph(), shape.back());
  check_all(
      (numbers.rows >= 0) & (numbers.rows < size_value(node.graph(), numbers.count.value_or(1))),
      "an index lies outside the shape");
  const Value positions = select(bins < width, numbers.rows * width + bins,
                                 size_value(node.graph(), element_count(shape)));
  return reshape(tally(node, positions, element_count(shape)), shape);
}

Values count_to_sparse(const TfNode& node) {
  const Numbers numbers = numbers_in(node);
  const Value bins = bins_of(numbers);
  const int64_t most = node.integer("maxlength", -1);
  const Value width =
      most >= 0 ? size_value(node.graph(), most)
                : largest_of(bins + 1, std::max<int64_t>(node.integer("minlength", -1), 0));
  const Values distinct = unique(
      numbers.count ? side_by_side({numbers.rows, bins}) : side_by_side({bins}), /*sorted=*/true);
  const Value kept = where_true(take(distinct[0], 1, distinct[0].dim(1) - 1) < width);
  Values sizes = {unsqueeze(width, {0})};
  if (numbers.count) sizes.insert(sizes.begin(), shape_value(node.graph(), {*numbers.count}));
  return {pick(distinct[0], 0, kept), pick(tally(node, distinct[2], distinct[0].dim(0)), 0, kept),
          concat(sizes, 0)};
}

}  // namespace

Rules sparse_rules() {
  constexpr std::string_view kSparse = "output_indices output_values output_shape";
  constexpr std::string_view kCounts = "output_indices output_values output_dense_shape";
  return {
      {"DenseCountSparseOutput", count_to_sparse, kCounts},
      {"RaggedBincount", count_to_dense},
      {"RaggedCountSparseOutput", count_to_sparse, kCounts},
      {"SparseBincount", count_to_dense},
      {"SparseConcat", concat_sparse, kSparse},
      {"SparseCountSparseOutput", count_to_sparse, kCounts},
      {"SparseFillEmptyRows", fill_empty_rows,
       "output_indices output_values empty_row_indicator reverse_index_map"},
      {"SparseReduceSum", sum_sparse},
      {"SparseReorder", reorder, kSparse},
      {"SparseReshape", reshape_sparse, "output_indices output_shape"},
      {"SparseSlice", slice_sparse, kSparse},
  };
}

}  // namespace brz::tf
