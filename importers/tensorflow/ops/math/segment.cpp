// Ops that combine the rows that have the same id.
#include "formulas/formulas.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// The identity, where `largest` stands for the end of the type's range.
double start_of(Op combine, double largest) {
  if (combine == Op::min || combine == Op::max) return combine == Op::min ? largest : -largest;
  return combine == Op::mul ? 1 : 0;
}

struct Segments {
  Value ids;  // as i64, one for each row, from 0 to below `count`
  Size count;

  /// 16-bit floats give f32.
  Value combined(Value rows, Op combine, double largest = kInfinity) const {
    if (rows.rank() < ids.rank()) fail_invalid("{} has no rows for {}", rows.type(), ids.type());
    const Shape row = sub_shape(rows.shape(), ids.rank(), rows.rank());
    const Value updates = widen(with_shape(rows, joined(ids.shape(), row)));
    const Value start = scalar(ids.graph(), DType::f64, start_of(combine, largest));
    const Value empty = broadcast_to(cast(start, updates.dtype()), joined({count}, row));
    return count == 0 ? empty : scatter(empty, updates, {ids}, 0, false, combine);
  }

  /// The number of rows in each, shaped to broadcast against what `combined` gave.
  Value lengths_for(Value results) const {
    const Value lengths = combined(full(ids.graph(), ids.type(), 1), Op::add);
    return along_axis(lengths, 0, results.rank());
  }
};

/// Combines the rows that are `kept`. The others go to one more segment, which is cut off.
Value combine_some(Value rows, const Segments& segments, Value kept, Op combine) {
  const Value spare = size_value(rows.graph(), segments.count);
  const Segments extended = {select(kept, segments.ids, spare), segments.count + 1};
  const Value results = extended.combined(rows, combine, largest_finite(rows.dtype()));
  return cast(slice_axis(results, 0, 0, segments.count), rows.dtype());
}

void check_below(Value ids, const Size& count) {
  check_all(ids < size_value(ids.graph(), count), "a segment id is beyond the last segment");
}

template <Op combine>
Value unsorted(const TfNode& node) {
  const Segments segments = {cast(node.input(1), DType::i64), node.integer_input(2).size()};
  check_below(segments.ids, segments.count);
  return combine_some(node.input(0), segments, segments.ids >= 0, combine);
}

/// The ids are in this input, and their number in the next one if there is one.
Segments sorted_segments(const TfNode& node, int64_t input) {
  const Value ids = cast(node.input_of_rank(input, 1), DType::i64);
  check_all(ids >= pad_axis(ids, 0, 0, 1, -1), "the segment ids must be sorted, and not negative");
  if (node.input_count() == input + 1) {
    return {ids, to_size(maximum(reduce(ids, Op::max, {0}), -1) + 1, "segments")};
  }
  const Size count = node.integer_input(input + 1).size();
  check_below(ids, count);
  return {ids, count};
}

template <Op combine>
Value sorted(const TfNode& node) {
  const Segments segments = sorted_segments(node, 1);
  Value results = segments.combined(node.input(0), combine);
  if (combine == Op::min || combine == Op::max) {
    results = select(segments.lengths_for(results) > 0, results, 0);
  }
  return cast(results, node.input(0).dtype());
}

enum class Divisor : uint8_t { none, length, root_of_length };

Value divided(Value sums, const Segments& segments, Divisor divisor) {
  if (divisor == Divisor::none) return sums;
  const Value lengths = cast(maximum(segments.lengths_for(sums), 1), sums.dtype());
  return sums / (divisor == Divisor::length ? lengths : sqrt(lengths));
}

Value divided_sums(Value rows, const Segments& segments, Divisor divisor) {
  const bool is_short_integer = is_integer(rows.dtype()) && byte_width(rows.dtype()) < 8;
  const Value sums = segments.combined(is_short_integer ? cast(rows, DType::i64) : rows, Op::add);
  return cast(divided(sums, segments, divisor), rows.dtype());
}

Value sorted_mean(const TfNode& node) {
  return divided_sums(node.input(0), sorted_segments(node, 1), Divisor::length);
}

template <Divisor divisor>
Value sparse(const TfNode& node) {
  const Value rows = pick(node.input_of_min_rank(0, 1), 0, node.input_of_rank(1, 1));
  return divided_sums(rows, sorted_segments(node, 2), divisor);
}

/// The gradient of each row that was picked, added up in `sources`.
Value spread_gradient(const TfNode& node, Divisor divisor, const Segments& sources) {
  const Value dy = node.input_of_min_rank(0, 1);
  const Segments segments = {cast(node.input_of_rank(2, 1), DType::i64), dy.dim(0)};
  const Value rows = pick(divided(widen(dy), segments, divisor), 0, segments.ids);
  return cast(sources.combined(rows, Op::add), dy.dtype());
}

template <Divisor divisor>
Value dense_gradient(const TfNode& node) {
  const Segments sources = {cast(node.input(1), DType::i64), node.integer_input(3).size()};
  return spread_gradient(node, divisor, sources);
}

template <Divisor divisor>
Values sparse_gradient(const TfNode& node) {
  const Values distinct = unique(node.input_of_rank(1, 1), true);
  return {spread_gradient(node, divisor, {distinct[2], distinct[0].dim(0)}), distinct[0]};
}

/// Of each row of a matrix, or of a vector. Without weights, each number counts as 1.
Value count_bins(const TfNode& node, Value numbers) {
  Graph& graph = node.graph();
  const Value bins = cast(numbers, DType::i64);
  check_all(bins >= 0, "the numbers to count must not be negative");
  const Size size = node.integer_input(1).size();
  const Value width = size_value(graph, size);
  const bool is_binary = node.flag("binary_output");
  const Value given = node.input(2);
  const Value weights = is_binary || element_count(given.shape()) == 0
                            ? full(graph, {given.dtype(), bins.shape()}, 1)
                            : reshape(given, bins.shape());
  const Shape shape = bins.rank() == 2 ? Shape{bins.dim(0), size} : Shape{size};
  const Value ids = bins.rank() == 2 ? index_along(bins, 0) * width + bins : bins;
  const Value counts = combine_some(weights, {ids, element_count(shape)}, bins < width, Op::add);
  return reshape(is_binary ? cast(counts > 0, counts.dtype()) : counts, shape);
}

Value count_all_bins(const TfNode& node) { return count_bins(node, flattened(node.input(0))); }

Value count_bins_by_row(const TfNode& node) {
  const Value numbers = node.input(0);
  return numbers.rank() < 2 ? count_all_bins(node) : count_bins(node, node.input_of_rank(0, 2));
}

/// Values beyond the range count for the bin at that end.
Value histogram(const TfNode& node) {
  Graph& graph = node.graph();
  const Value values = flattened(node.input(0));
  const Value range = with_shape(node.input(1), {2});
  const Value low = take(range, 0, 0);
  const Value high = take(range, 0, 1);
  const Size size = node.integer_input(2).size();
  check(low < high, "the range must start below its end");
  require_nonnegative(graph, size - 1, "there must be at least one bin");
  check_all(~is_nan(values), "the values to count must not be NaN");
  const Value count = size_as(graph, size, DType::f64);
  const Value width = (cast(high, DType::f64) - cast(low, DType::f64)) / count;
  const Value place = (cast(maximum(values, low), DType::f64) - cast(low, DType::f64)) / width;
  const Segments bins = {cast(minimum(place, count - 1), DType::i64), size};
  return bins.combined(full(graph, {node.dtype("dtype", DType::i32), values.shape()}, 1), Op::add);
}

/// Each entry of the sparse matrix adds a multiple of one row of the dense one to a row of the
/// result.
Value sparse_product(const TfNode& node) {
  const Value values = node.input_of_rank(1, 1);
  const Value indices = with_shape(node.input(0), {values.dim(0), 2});
  const Shape shape = node.shape_input(2);
  if (shape.size() != 2) fail_invalid("{} must be 2 sizes", node.input_role(2));
  const int64_t inner = node.flag("adjoint_a") ? 0 : 1;
  Value dense = node.input_of_rank(3, 2);
  if (node.flag("adjoint_b")) dense = transpose(dense, {1, 0});
  dense = with_shape(dense, {shape[inner], dense.dim(1)});
  const Value terms = widen(pick(dense, 0, cast(take(indices, 1, inner), DType::i64))) *
                      unsqueeze(widen(values), {1});
  const Segments rows = {cast(take(indices, 1, 1 - inner), DType::i64), shape[1 - inner]};
  return cast(rows.combined(terms, Op::add), values.dtype());
}

}  // namespace

Rules segment_rules() {
  using enum Divisor;
  constexpr std::string_view kRows = "output sorted_unique_indices";
  return {
      {"Bincount", count_all_bins},
      {"DenseBincount", count_bins_by_row},
      {"HistogramFixedWidth", histogram},
      {"SegmentMax", sorted<Op::max>},
      {"SegmentMean", sorted_mean},
      {"SegmentMin", sorted<Op::min>},
      {"SegmentProd", sorted<Op::mul>},
      {"SegmentSum", sorted<Op::add>},
      {"SparseSegmentMean", sparse<length>},
      {"SparseSegmentMeanGrad", dense_gradient<length>},
      {"SparseSegmentMeanGradV2", sparse_gradient<length>, kRows},
      {"SparseSegmentMeanWithNumSegments", sparse<length>},
      {"SparseSegmentSqrtN", sparse<root_of_length>},
      {"SparseSegmentSqrtNGrad", dense_gradient<root_of_length>},
      {"SparseSegmentSqrtNGradV2", sparse_gradient<root_of_length>, kRows},
      {"SparseSegmentSqrtNWithNumSegments", sparse<root_of_length>},
      {"SparseSegmentSum", sparse<none>},
      {"SparseSegmentSumGrad", dense_gradient<none>},
      {"SparseSegmentSumGradV2", sparse_gradient<none>, kRows},
      {"SparseSegmentSumWithNumSegments", sparse<none>},
      {"SparseTensorDenseMatMul", sparse_product},
      {"UnsortedSegmentMax", unsorted<Op::max>},
      {"UnsortedSegmentMin", unsorted<Op::min>},
      {"UnsortedSegmentProd", unsorted<Op::mul>},
      {"UnsortedSegmentSum", unsorted<Op::add>},
  };
}

}  // namespace brz::tf
