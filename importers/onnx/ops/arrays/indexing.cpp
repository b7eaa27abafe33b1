// Ops that read or write elements at computed positions.
#include <algorithm>

#include "formulas/append.h"
#include "formulas/formulas.h"
#include "formulas/layouts.h"
#include "formulas/positions.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

Value gather_axis(const OnnxNode& node) {
  const Value data = node.input(0);
  return pick_or_take(data, node.axis(0, data.rank()), node.input(1), true);
}

/// One index tensor per axis of `data`: the given one on `axis`, and the element's own elsewhere.
Values element_positions(const OnnxNode& node) {
  const int64_t rank = node.input(0).rank();
  const Value indices = cast(node.input_of_rank(1, rank), DType::i64);
  const int64_t axis = node.axis(0, rank);
  Values positions;
  for (int64_t i = 0; i < rank; ++i)
    positions.push_back(i == axis ? indices : index_along(indices, i));
  return positions;
}

Value gather_elements(const OnnxNode& node) {
  return gather(node.input(0), element_positions(node), 0, true);
}

/// The length of an index decides the result's rank.
Value with_decided_length(const OnnxNode& node, Value tuples, int64_t longest) {
  if (tuples.dim(-1).is_constant()) return tuples;
  for (int64_t length = 1; length < longest; ++length) {
    const Value is_length = is_one_value(node.graph(), tuples.dim(-1) - length + 1);
    if (node.decide(is_length)) return with_tuple_length(tuples, length);
  }
  return with_tuple_length(tuples, longest);
}

Value gather_nd(const OnnxNode& node) {
  const Value data = node.input(0);
  const int64_t batch_axes = node.integer("batch_dims", 0);
  const int64_t longest = data.rank() - std::clamp<int64_t>(batch_axes, 0, data.rank());
  return gather_tuples(data, with_decided_length(node, node.input_of_min_rank(1, 1), longest),
                       batch_axes, true);
}

Value scatter_mean(Value data, Value updates, const Values& positions) {
  const auto total = [&](Value start, Value terms) {
    return scatter(start, terms, positions, 0, true, Op::add);
  };
  const DType dtype = data.dtype();
  const DType wide = is_float(dtype) ? DType::f64 : is_signed(dtype) ? DType::i64 : DType::u64;
  const Value sums = total(cast(data, wide), cast(updates, wide));
  const Value counts = total(full(data.graph(), {wide, data.shape()}, 1),
                             full(data.graph(), {wide, updates.shape()}, 1));
  return cast(is_float(dtype) ? sums / counts : floor_divide(sums, counts), dtype);
}

Value scatter_with_reduction(const OnnxNode& node, Value data, const Values& positions) {
  const Value updates = node.input(2);
  const std::string_view reduction =
      node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean") return scatter_mean(data, updates, positions);
  return scatter_combining(data, updates, positions, true,
                           reduction == "none" ? std::nullopt : parse_op(reduction));
}

Value scatter_elements(const OnnxNode& node) {
  return scatter_with_reduction(node, node.input(0), element_positions(node));
}

Value scatter_nd(const OnnxNode& node) {
  return scatter_tuples(node.input(0), node.input_of_min_rank(1, 1), node.input(2).rank(),
                        [&](Value data, const Values& positions) {
                          return scatter_with_reduction(node, data, positions);
                        });
}

Value update_cache(const OnnxNode& node) {
  const Value cache = node.input_of_min_rank(0, 2);
  const Value update = node.input_of_rank(1, cache.rank());
  const int64_t axis = node.axis(-2, cache.rank());
  const bool is_circular = node.choice("mode", {"linear", "circular"}) == "circular";
  if (axis > 0 && !is_circular) {
    Shape shape = cache.shape();
    shape[axis] = update.dim(axis);
    const Type by_item = {DType::i64, {cache.dim(0)}};
    const Value starts = node.has_input(2)
                             ? with_shape(cast(node.input(2), DType::i64), by_item.shape)
                             : full(node.graph(), by_item, 0);
    return append(cache, with_shape(update, shape), starts,
                  {axis, cache.dim(axis), cache.dim(axis)});
  }
  const Value places = full(node.graph(), {DType::i64, sub_shape(update.shape(), 0, axis + 1)}, 0);
  Values positions;
  for (int64_t i = 0; i <= axis; ++i) positions.push_back(index_along(places, i));
  Value& slots = positions.back();
  if (node.has_input(2)) slots = slots + along_axis(node.input(2), 0, axis + 1);
  if (is_circular) slots = floor_mod(slots, size_value(node.graph(), cache.dim(axis)));
  return scatter(cache, update, positions, 0, false);
}

Value nonzero_indices(const OnnxNode& node) {
  const Value given = node.input(0);
  // The empty text is the zero of strings.
  const Value x =
      given.dtype() == DType::string ? not_equal(given, 0) : cast(given, DType::boolean);
  return nonzero(x.rank() == 0 ? reshape(x, {1}) : x);
}

Value compress(const OnnxNode& node) {
  Value x = node.input(0);
  if (!node.has("axis")) x = flattened(x);
  const Value chosen = take(nonzero(node.input_of_rank(1, 1)), 0, 0);
  return gather(x, {chosen}, node.axis(0, x.rank()), false);
}

Value reverse_sequence(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 2);
  const int64_t time_axis = normalize_axis(node.integer("time_axis", 0), 2);
  return reverse_sequences(x, node.input(1), time_axis);
}

}  // namespace

Rules indexing_rules() {
  return {
      {"Compress", compress},
      {"Gather", gather_axis},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"NonZero", nonzero_indices},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", update_cache},
  };
}

}  // namespace brz::onnx
