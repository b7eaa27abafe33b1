// Ops that read or write elements at computed positions.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/positions.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/ops/arrays/array_ops.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value gather_axis(const TfNode& node) {
  const Value params = node.input(0);
  const int64_t axis = node.input_count() > 2 ? node.axis_input(2, params.rank()) : 0;
  return gather_with_batches(params, node.input(1), axis, node.integer("batch_dims", 0));
}

Value scatter_into_zeros(const TfNode& node) {
  const Value updates = node.input(1);
  const Value zeros = full(node.graph(), {updates.dtype(), node.shape_input(2)}, 0);
  return scatter_nd(zeros, node.input(0), updates, Op::add);
}

Value scatter_into(const TfNode& node, std::optional<Op> combine) {
  return scatter_nd(node.input(0), node.input(1), node.input(2), combine);
}

Value scatter_difference(const TfNode& node) {
  return scatter_nd(node.input(0), node.input(1), -node.input(2), Op::add);
}

Value sparse_to_dense(const TfNode& node) {
  Value indices = node.input(0);
  if (indices.rank() < 2) indices = reshape(indices, {element_count(indices.shape()), 1});
  const Value fill = node.scalar_input(3);
  const Value dense = broadcast_to(fill, node.shape_input(1));
  return scatter_nd(dense, indices, broadcast_to(node.input(2), {indices.dim(0)}), std::nullopt);
}

/// For each position, the last of the indices that names it. Nothing unless all are named.
std::optional<Ints> inverse_of(const Ints& indices) {
  Ints inverse;
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] < 0 || indices[i] >= std::ssize(indices)) return std::nullopt;
    if (indices[i] >= std::ssize(inverse)) inverse.resize(indices[i] + 1, -1);
    inverse[indices[i]] = i;
  }
  return std::ranges::count(inverse, -1) == 0 ? std::optional(inverse) : std::nullopt;
}

Value invert_permutation(const TfNode& node) {
  const Value x = node.input_of_rank(0, 1);
  if (const std::optional<Tensor> known = node.try_evaluate(x)) {
    const std::optional<Ints> inverse = inverse_of(known->to_ints());
    if (inverse && std::ssize(*inverse) == known->count()) {
      return constant_vector(node.graph(), x.dtype(), *inverse);
    }
  }
  const Value unset = full(node.graph(), x.type(), -1);
  const Value inverse = scatter(unset, iota(node.graph(), x.type(), 0), {x}, 0, false);
  check(all_of(inverse >= 0), "the permutation holds a number twice");
  return inverse;
}

/// `data` with one row for each of the indices, whose shape its own must start with.
Value rows_for(Value indices, Value data) {
  if (data.rank() < indices.rank()) {
    fail_invalid("indices of type {} do not fit {}", indices.type(), data.type());
  }
  const Shape row = sub_shape(data.shape(), indices.rank(), data.rank());
  return reshape(with_shape(data, joined(indices.shape(), row)),
                 joined({element_count(indices.shape())}, row));
}

Value stitch(const TfNode& node) {
  Graph& graph = node.graph();
  const int64_t parts = node.input_count() / 2;
  Values index_parts;
  Values row_parts;
  for (int64_t i = 0; i < parts; ++i) {
    index_parts.push_back(flattened(node.input(i)));
    row_parts.push_back(rows_for(node.input(i), node.input(parts + i)));
  }
  const Value indices = concat(index_parts, 0);
  const Value rows = concat(row_parts, 0);
  // Gradients stitch shapes together, and a gather keeps their contents known.
  if (const std::optional<Tensor> known = node.try_evaluate(indices)) {
    if (const std::optional<Ints> sources = inverse_of(known->to_ints())) {
      return pick(rows, 0, constant_vector(graph, DType::i64, *sources));
    }
  }
  Type type = rows.type();
  type.shape[0] = to_size(maximum(cast(reduce(indices, Op::max, {0}), DType::i64) + 1, 0));
  return scatter(full(graph, type, 0), rows, {indices}, 0, false);
}

Values partition(const TfNode& node) {
  const Value rows = rows_for(node.input(1), node.input(0));
  const Value choices = flattened(node.input(1));
  const int64_t count = node.output_count("num_partitions", 1);
  check(all_of((choices >= 0) & (choices < count)),
        fmt::format("a partition is not between 0 and {}", count - 1));
  Values parts;
  for (int64_t i = 0; i < count; ++i) {
    parts.push_back(pick(rows, 0, take(nonzero(equal(choices, i)), 0, 0)));
  }
  return parts;
}

Value unravel_index(const TfNode& node) {
  Value rest = node.input(0);
  const Value dims = node.input_of_rank(1, 1);
  Values coordinates(static_size(dims.dim(0), "the number of sizes"));
  for (int64_t axis = std::ssize(coordinates) - 1; axis >= 0; --axis) {
    const Value size = take(dims, 0, axis);
    check(size > 0, "its sizes must be positive");
    coordinates[axis] = unsqueeze(apply(Op::rem, rest, size), {0});
    rest = rest / size;
  }
  check(all_of(flattened((node.input(0) >= 0) & equal(rest, 0))),
        "an index is out of range for its sizes");
  return concat(coordinates, 0);
}

}  // namespace

Value gather_with_batches(Value params, Value indices, int64_t axis, int64_t batch_dims) {
  axis = normalize_axis(axis, params.rank());
  const int64_t batch = batch_dims < 0 ? batch_dims + indices.rank() : batch_dims;
  if (batch < 0 || batch > indices.rank() || batch > axis) {
    fail_invalid("indices of type {} on axis {} cannot have {} batch axes", indices.type(), axis,
                 batch_dims);
  }
  if (batch == 0) return pick_or_take(params, axis, indices, false);
  const Shape picks = sub_shape(indices.shape(), batch, indices.rank());
  indices =
      with_shape(cast(indices, DType::i64), joined(sub_shape(params.shape(), 0, batch), picks));
  indices = broadcast_to(unsqueeze(indices, axes_between(batch, axis)),
                         joined(sub_shape(params.shape(), 0, axis), picks));
  Values positions;
  for (int64_t i = 0; i < axis; ++i) positions.push_back(index_along(indices, i));
  positions.push_back(indices);
  return gather(params, positions, 0, false);
}

Value scatter_nd(Value data, Value indices, Value updates, std::optional<Op> combine) {
  return scatter_tuples(data, indices, updates.rank(), [&](Value into, const Values& positions) {
    return scatter_combining(into, updates, positions, false, combine);
  });
}

Rules indexing_rules() {
  return {
      {"DynamicPartition", partition},
      {"DynamicStitch", stitch},
      {"Gather", gather_axis},
      {"GatherNd",
       [](const TfNode& node) { return gather_tuples(node.input(0), node.input(1), 0, false); }},
      {"GatherV2", gather_axis},
      {"InvertPermutation", invert_permutation},
      {"ParallelDynamicStitch", stitch},
      {"ScatterNd", scatter_into_zeros},
      {"SparseToDense", sparse_to_dense},
      {"TensorScatterAdd", [](const TfNode& node) { return scatter_into(node, Op::add); }},
      {"TensorScatterMax", [](const TfNode& node) { return scatter_into(node, Op::max); }},
      {"TensorScatterMin", [](const TfNode& node) { return scatter_into(node, Op::min); }},
      {"TensorScatterSub", scatter_difference},
      {"TensorScatterUpdate", [](const TfNode& node) { return scatter_into(node, std::nullopt); }},
      {"UnravelIndex", unravel_index},
  };
}

}  // namespace brz::tf
