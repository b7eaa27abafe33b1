// Ops on ragged tensors, which a graph holds as values and the partitions of those into rows.
#include "formulas/formulas.h"
#include "formulas/ragged/rows.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// From the outermost on. The items of each are the rows of the next.
using Levels = std::vector<Rows>;

/// The first inputs are row splits, and the next one the values.
Levels levels_of_splits(const TfNode& node, std::string_view count) {
  Levels levels(node.output_count(count, 1));
  Size total = node.input_of_min_rank(std::ssize(levels), 1).dim(0);
  for (int64_t i = std::ssize(levels) - 1; i >= 0; --i) {
    levels[i] = Rows::of_splits(node.input(i), total);
    total = levels[i].count();
  }
  return levels;
}

/// The partitions of `RaggedTensorToTensor`, each of which is row splits or row numbers.
Levels levels_of_partitions(const TfNode& node) {
  constexpr int64_t kFirst = 3;
  const AttrDef* listed = node.find_attribute("row_partition_types");
  if (listed == nullptr || listed->texts.empty()) fail_invalid("it has no row partitions");
  const Names& types = listed->texts;
  const auto rows_in = [&](int64_t i) {
    if (i == std::ssize(types)) return node.input_of_min_rank(1, 1).dim(0);
    return node.input_of_rank(kFirst + i, 1).dim(0) - (types[i] == "ROW_SPLITS" ? 1 : 0);
  };
  Levels levels;
  std::optional<Size> count;
  for (int64_t i = 0; i < std::ssize(types); ++i) {
    if (i == 0 && types[i] == "FIRST_DIM_SIZE") {
      count = node.integer_input(kFirst).size();
    } else if (types[i] == "VALUE_ROWIDS" && count) {
      const Value numbers = node.input_of_rank(kFirst + i, 1);
      check_all(numbers >= pad_or_crop(numbers, 0, {1}, {-1}),
                "the row ids must be sorted, and not negative");
      count = levels.emplace_back(Rows::of_numbers(numbers, *count)).total;
    } else if (types[i] == "ROW_SPLITS") {
      const Value splits = node.input_of_rank(kFirst + i, 1);
      const bool is_told = i + 1 == std::ssize(types) || types[i + 1] == "ROW_SPLITS";
      count = is_told ? rows_in(i + 1) : to_size(take(splits, 0, splits.dim(0) - 1), "items");
      levels.push_back(Rows::of_splits(splits, *count));
    } else {
      fail_invalid("partition {} cannot be {}", i, types[i]);
    }
  }
  if (levels.empty()) fail_invalid("it has no row partitions");
  return levels;
}

/// For each value, its position on each axis that the levels make.
Values coordinates_in(const Levels& levels) {
  Values coordinates = {count_to(levels.front().splits.graph(), levels.front().count())};
  for (const Rows& rows : levels) {
    for (Value& coordinate : coordinates) coordinate = rows.spread(coordinate);
    coordinates.push_back(rows.column_of_each());
  }
  return coordinates;
}

/// The sizes that hold all rows, where the node does not ask for others.
Shape padded_sizes(const TfNode& node, const Levels& levels) {
  const Integers asked = node.input(0).rank() == 0 ? Integers() : node.integer_inputs(0);
  Shape shape;
  for (size_t axis = 0; axis <= levels.size(); ++axis) {
    const Value natural =
        axis == 0 ? size_value(node.graph(), levels.front().count()) : levels[axis - 1].longest();
    if (axis >= asked.size() || asked[axis].is(-1)) {
      shape.push_back(to_size(natural, "longest"));
    } else if (asked[axis].known && provably_nonnegative(*asked[axis].known)) {
      shape.push_back(*asked[axis].known);
    } else {
      const Value size = asked[axis].value(node.graph());
      shape.push_back(to_size(select(size < 0, natural, size)));
    }
  }
  return shape;
}

/// Each element of the result finds its value by going down the levels.
Value to_dense(const TfNode& node) {
  Graph& graph = node.graph();
  const Levels levels = levels_of_partitions(node);
  const Shape shape = padded_sizes(node, levels);
  Value item = count_to(graph, shape.front());
  for (size_t i = 0; i < levels.size(); ++i) {
    // An item that does not exist is taken for an empty row after the last.
    const Value last = size_value(graph, levels[i].count());
    const auto split_at = [&](Value row) {
      return unsqueeze(pick(levels[i].splits, 0, minimum(row, last)), {-1});
    };
    const Value position = split_at(item) + count_to(graph, shape[i + 1]);
    item = select(position < split_at(item + 1), position, size_value(graph, levels[i].total));
  }
  const Value given = node.input_of_min_rank(1, 1);
  const Value values = with_shape(given, joined({levels.back().total}, row_shape(given)));
  const Value fill = broadcast_to(node.input(2), joined({1}, row_shape(values)));
  return pick(concat({values, fill}, 0), 0, item);
}

Values to_sparse(const TfNode& node) {
  Graph& graph = node.graph();
  const Levels levels = levels_of_splits(node, "RAGGED_RANK");
  const Value values = node.input(std::ssize(levels));
  Values coordinates = coordinates_in(levels);
  for (Value& coordinate : coordinates) coordinate = along_axis(coordinate, 0, values.rank());
  for (int64_t axis = 1; axis < values.rank(); ++axis)
    coordinates.push_back(index_along(values, axis));
  for (Value& coordinate : coordinates)
    coordinate = flattened(broadcast_to(coordinate, values.shape()));
  Values sizes = {shape_value(graph, {levels.front().count()})};
  for (const Rows& rows : levels) sizes.push_back(unsqueeze(rows.longest(), {0}));
  sizes.push_back(shape_value(graph, row_shape(values)));
  return {side_by_side(coordinates), flattened(values), concat(sizes, 0)};
}

Values ranges(const TfNode& node) {
  Shape shape = {1};
  for (const Value x : node.inputs()) shape = broadcast_shapes(shape, x.shape());
  if (shape.size() != 1) fail_invalid("its inputs must be scalars or vectors");
  const Value start = broadcast_to(node.input(0), shape);
  const Value step = broadcast_to(node.input(2), shape);
  check_all(not_equal(step, 0), "a step cannot be 0");
  const auto wide = [](Value x) { return is_float(x.dtype()) ? x : cast(x, DType::i64); };
  const Value span = maximum((wide(node.input(1)) - wide(start)) * apply(Op::sign, wide(step)), 0);
  const Value stride = abs(wide(step));
  const Value lengths =
      is_float(step.dtype()) ? apply(Op::ceil, span / stride) : (span + stride - 1) / stride;
  const Rows rows = Rows::of_lengths(lengths);
  return {cast(rows.splits, node.dtype("Tsplits", DType::i64)),
          rows.spread(start) + cast(rows.column_of_each(), step.dtype()) * rows.spread(step)};
}

Values gather_rows(const TfNode& node) {
  const Levels levels = levels_of_splits(node, "PARAMS_RAGGED_RANK");
  const Value indices = node.input(std::ssize(levels) + 1);
  Values outputs;
  for (int64_t axis = 1; axis < indices.rank(); ++axis) {
    const Size count = element_count(sub_shape(indices.shape(), 0, axis));
    outputs.push_back(count_to(node.graph(), count + 1) *
                      size_value(node.graph(), indices.dim(axis)));
  }
  Value picked = flattened(indices);
  for (const Rows& level : levels) {
    const Rows rows = Rows::of_lengths(pick(level.lengths(), 0, picked));
    outputs.push_back(rows.splits);
    picked = rows.spread(pick(level.starts(), 0, picked)) + rows.column_of_each();
  }
  for (Value& splits : outputs) splits = cast(splits, node.input(0).dtype());
  outputs.push_back(pick(node.input(std::ssize(levels)), 0, picked));
  return outputs;
}

}  // namespace

Rules ragged_rules() {
  return {
      {"RaggedGather", gather_rows, "output_nested_splits*OUTPUT_RAGGED_RANK output_dense_values"},
      {"RaggedRange", ranges, "rt_nested_splits rt_dense_values"},
      {"RaggedTensorToSparse", to_sparse, "sparse_indices sparse_values sparse_dense_shape"},
      {"RaggedTensorToTensor", to_dense},
  };
}

}  // namespace brz::tf
