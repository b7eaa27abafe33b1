// Ops that choose or find elements by their values.
#include <algorithm>

#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// The order is left open without `sorted`, so the sorted one serves.
Values top_elements(const TfNode& node) {
  const Size count = node.input_count() > 1 ? node.integer_input(1).size() : node.integer("k");
  const Values top = top_k(node.input_of_min_rank(0, 1), -1, count, false);
  return {top[0], cast(top[1], node.dtype("index_type", DType::i32))};
}

Value nth_element(const TfNode& node) {
  const Size position = node.integer_input(1).size();
  const Values first = top_k(node.input_of_min_rank(0, 1), -1, position + 1, !node.flag("reverse"));
  return take(first[0], -1, position);
}

/// Like `unique` in order of appearance, but a row with a NaN equals no other.
Values distinct_rows(Value x) {
  if (!is_float(x.dtype())) return unique(x, false);
  const Size width = element_count(row_shape(x));
  const Value rows = cast(reshape(x, {x.dim(0), width}), DType::f64);
  const Value marks = select(reduce(is_nan(rows), Op::bit_or, {1}, true), index_along(rows, 0), -1);
  Values results = unique(concat({rows, cast(marks, DType::f64)}, 1), false);
  results[0] = pick(x, 0, results[1]);
  return results;
}

Values distinct_with_counts(const TfNode& node) {
  const bool has_axis = node.input_count() > 1 && element_count(node.input(1).shape()) != 0;
  const Value x = has_axis ? node.input(0) : node.input_of_rank(0, 1);
  const int64_t axis = has_axis ? node.axis_input(1, x.rank()) : 0;
  const Values found = distinct_rows(move_axis(x, axis, 0));
  const DType dtype = node.dtype("out_idx", DType::i32);
  return {move_axis(found[0], 0, axis), cast(found[2], dtype), cast(found[3], dtype)};
}

Values distinct(const TfNode& node) {
  Values results = distinct_with_counts(node);
  results.pop_back();
  return results;
}

/// The gradient of a product finds its axes in this way, so the result must be a constant.
Values difference_of_constants(Graph& graph, const Tensor& x, const Ints& unwanted, DType index) {
  Shape kept;
  Shape positions;
  for (int64_t i = 0; i < x.count(); ++i) {
    if (std::ranges::count(unwanted, x.int_at(i)) > 0) continue;
    kept.emplace_back(x.int_at(i));
    positions.emplace_back(i);
  }
  const Shape shape = {std::ssize(kept)};
  return {sizes(graph, {x.dtype(), shape}, kept), sizes(graph, {index, shape}, positions)};
}

/// With the unwanted elements in front, any other first appears behind them.
Values difference(const TfNode& node) {
  const Value x = node.input_of_rank(0, 1);
  const Value unwanted = node.input_of_rank(1, 1);
  const DType index = node.dtype("out_idx", DType::i32);
  constexpr int64_t kMaxAxes = 64;
  if (is_integer(x.dtype()) && provably_le(x.dim(0), kMaxAxes)) {
    const std::optional<Tensor> all = node.try_evaluate(x);
    const std::optional<Tensor> others = node.try_evaluate(unwanted);
    if (all && others) return difference_of_constants(node.graph(), *all, others->to_ints(), index);
  }
  const Values found = distinct_rows(concat({unwanted, x}, 0));
  const Value firsts = pick(found[1], 0, slice_axis(found[2], 0, unwanted.dim(0), x.dim(0)));
  const Value kept = take(nonzero(firsts >= size_value(node.graph(), unwanted.dim(0))), 0, 0);
  return {pick(x, 0, kept), cast(kept, index)};
}

Value true_positions(const TfNode& node) { return transpose(nonzero(node.input(0)), {1, 0}); }

/// For each element of a tensor of this shape, the first of `count` places that it is not past.
Value bisect(Graph& graph, const Shape& shape, const Size& count,
             const std::function<Value(Value places)>& is_past) {
  const Value end = size_value(graph, count);
  // What is carried is the most places left for any element, and where those of each begin and end.
  const auto halve = [&](const Values& carried) -> Values {
    const Value low = carried[1];
    const Value high = carried[2];
    const Value middle = shift_right(low + high, 1);
    const Value goes_up = (low < high) & is_past(minimum(middle, end - 1));
    const Value left = carried[0] / 2;
    return {left > 0, left, select(goes_up, middle + 1, low), select(goes_up, high, middle)};
  };
  Values carried = {end, full(graph, {DType::i64, shape}, 0), broadcast_to(end, shape)};
  if (!count.is_constant()) return loop(end > 0, carried, halve)[1];
  for (int64_t left = count.constant(); left > 0; left /= 2) {
    carried = halve(carried);
    carried.erase(carried.begin());
  }
  return carried[1];
}

template <bool behind_equals>
Value search_sorted(const TfNode& node) {
  const Value sorted = node.input_of_rank(0, 2);
  const Value x = with_shape(node.input(1), {sorted.dim(0), node.input_of_rank(1, 2).dim(1)});
  const Value places = bisect(node.graph(), x.shape(), sorted.dim(1), [&](Value tried) {
    const Value there = gather(sorted, {index_along(x, 0), tried}, 0, false);
    return behind_equals ? ~(x < there) : there < x;
  });
  return cast(places, node.dtype("out_type", DType::i32));
}

Value bucketize(const TfNode& node) {
  const Value x =
      node.input(0).dtype() == DType::f64 ? node.input(0) : cast(node.input(0), DType::f32);
  const std::vector<float> given = node.reals("boundaries");
  if (!std::ranges::is_sorted(given)) fail_invalid("the boundaries must be sorted");
  const Value boundaries =
      constant(node.graph(),
               Tensor::from_doubles(x.dtype(), {std::ssize(given)}, {given.begin(), given.end()}));
  const auto is_past = [&](Value tried) { return ~(x < pick(boundaries, 0, tried)); };
  return cast(bisect(node.graph(), x.shape(), std::ssize(given), is_past), DType::i32);
}

}  // namespace

Rules selection_rules() {
  return {
      {"Bucketize", bucketize},
      {"ListDiff", difference, "out idx"},
      {"LowerBound", search_sorted<false>},
      {"NthElement", nth_element},
      {"TopK", top_elements, "values indices"},
      {"TopKV2", top_elements, "values indices"},
      {"Unique", distinct, "y idx"},
      {"UniqueV2", distinct, "y idx"},
      {"UniqueWithCounts", distinct_with_counts, "y idx count"},
      {"UniqueWithCountsV2", distinct_with_counts, "y idx count"},
      {"UpperBound", search_sorted<true>},
      {"Where", true_positions},
  };
}

}  // namespace brz::tf
