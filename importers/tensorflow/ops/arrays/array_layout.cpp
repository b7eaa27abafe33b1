// Ops that ask for a shape, or give the same elements another one.
#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/layouts.h"
#include "importers/tensorflow/ops/arrays/array_ops.h"
#include "importers/tensorflow/ops/networks/atrous.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "ir/model/input_types.h"

namespace brz::tf {
namespace {

Value vector_of(Graph& graph, DType dtype, const Shape& elements) {
  return sizes(graph, {dtype, {std::ssize(elements)}}, elements);
}

/// To TensorFlow, a list or an optional is a scalar.
Shape shape_of_input(const TfNode& node, int64_t index) {
  const Datum::Kind kind = node.datum(index).kind;
  if (kind == Datum::Kind::list || kind == Datum::Kind::optional) return {};
  return node.input(index).shape();
}

Values shapes_of(const TfNode& node) {
  Values shapes;
  for (int64_t i = 0; i < node.input_count(); ++i) {
    shapes.push_back(
        vector_of(node.graph(), node.dtype("out_type", DType::i32), shape_of_input(node, i)));
  }
  return shapes;
}

Value size_of(const TfNode& node) {
  return sizes(node.graph(), {node.dtype("out_type", DType::i32), {}},
               {element_count(shape_of_input(node, 0))});
}

Value rank_of(const TfNode& node) {
  return sizes(node.graph(), {DType::i32, {}}, {std::ssize(shape_of_input(node, 0))});
}

Value reshape_to(const TfNode& node) {
  const Value x = node.input(0);
  return reshape_with_wildcard(x, node.integer_inputs(1), Zeros::cancel);
}

Value expand_dims(const TfNode& node) {
  const Value x = node.input(0);
  return unsqueeze(x, {node.axis_input(1, x.rank() + 1)});
}

/// As it is in the call that this import is for. A size that depends on data is taken not to be 1.
bool assume_whether_one(const TfNode& node, const Size& size) {
  if (provably_lt(size, 1) || provably_lt(1, size) || size == 1) return size == 1;
  Graph& graph = node.graph();
  const Value is_one = is_one_value(graph, size);
  const auto& decide = node.scope().state().options.decide;
  const std::optional<bool> outcome =
      decide ? decide(graph, is_one.node->sizes("values").front()) : std::nullopt;
  std::vector<std::string> symbols;
  collect_symbols(size, symbols);
  const auto is_given = [&](const std::string& symbol) {
    return find_input_symbol(graph, symbol).has_value();
  };
  if (!outcome && std::ranges::all_of(symbols, is_given)) {
    throw InputValuesNeeded(
        {}, fmt::format("the rank of its result depends on the size {}\n  give an example of the "
                        "inputs, or give the axes to squeeze",
                        size));
  }
  check(outcome == true ? is_one : ~is_one,
        "a size gives its result another rank than the graph was made for\n  give the axes to "
        "squeeze");
  return outcome == true;
}

Value squeeze_axes(const TfNode& node) {
  const Value x = node.input(0);
  Ints listed = node.integers("squeeze_dims", {});
  for (int64_t& axis : listed) axis = normalize_axis(axis, x.rank());
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool is_dropped = listed.empty() ? assume_whether_one(node, x.dim(axis))
                                           : std::ranges::count(listed, axis) > 0;
    if (is_dropped) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

Value permute(const TfNode& node) {
  const Value x = node.input(0);
  return permute_axes(x, node.constant_input(1).to_ints());
}

Value broadcast_input(const TfNode& node) {
  const Value x = node.input(0);
  return broadcast_to(x, node.shape_input(1));
}

Value broadcast_arguments(const TfNode& node) {
  const Shape a = node.shape_input(0);
  const Shape b = node.shape_input(1);
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Size& p = a[a.size() - i];
    const Size& q = b[b.size() - i];
    const auto distance = [](const Size& from, const Size& to) {
      return max(from - to, to - from);
    };
    require_nonnegative(node.graph(), -min(distance(p, q), min(distance(p, 1), distance(q, 1))),
                        fmt::format("the shapes [{}] and [{}] do not broadcast", join(a), join(b)));
  }
  return vector_of(node.graph(), node.input(0).dtype(), broadcast_shapes(a, b));
}

Value tile_axes(const TfNode& node) {
  const Value x = node.input(0);
  Shape repeats = node.shape_input(1);
  // The gradient of a sum repeats each axis that it kept in this way, which changes no size.
  for (int64_t axis = 0; axis < std::min(x.rank(), std::ssize(repeats)); ++axis) {
    if (repeats[axis] == floor_div(x.dim(axis), max(x.dim(axis), 1))) repeats[axis] = 1;
  }
  return tile(x, repeats);
}

Value pack(const TfNode& node) {
  const int64_t axis = node.integer("axis", 0);
  Values parts = node.inputs();
  for (Value& part : parts) part = unsqueeze(part, {axis});
  return concat(parts, axis);
}

Value concatenate(const TfNode& node, int64_t axis_index) {
  Values parts = node.inputs();
  const int64_t axis = node.axis_input(axis_index, node.input(axis_index == 0 ? 1 : 0).rank());
  parts.erase(parts.begin() + axis_index);
  return concat(parts, axis);
}

Values concat_offsets(const TfNode& node) {
  const Value first = node.input_of_rank(1, 1);
  const int64_t rank = static_size(first.dim(0), "the rank of the parts");
  Shape on_axis(rank, 0);
  on_axis[node.axis_input(0, rank)] = 1;
  const Value mask = vector_of(node.graph(), first.dtype(), on_axis);
  Values offsets = {vector_of(node.graph(), first.dtype(), Shape(rank, 0))};
  for (int64_t i = 1; i + 1 < node.input_count(); ++i) {
    offsets.push_back(offsets.back() + node.input(i) * mask);
  }
  return offsets;
}

Value space_to_batch(const TfNode& node) {
  const Blocks blocks = blocks_of(node);
  const Value x = pad(node.input(0), 0, blocks.low, blocks.high);
  Shape shape = x.shape();
  Shape split = {x.dim(0)};
  for (int64_t i = 0; i < blocks.axes(); ++i) {
    shape[0] *= blocks.block[i];
    shape[i + 1] = floor_div(x.dim(i + 1), blocks.block[i]);
    split = joined(split, {shape[i + 1], blocks.block[i]});
  }
  Value moved = reshape(x, joined(split, sub_shape(x.shape(), blocks.axes() + 1, x.rank())));
  for (int64_t i = 0; i < blocks.axes(); ++i) moved = move_axis(moved, (2 * i) + 2, i);
  return reshape(moved, shape);
}

Value batch_to_space(const TfNode& node) {
  const Blocks blocks = blocks_of(node);
  const Value x = node.input(0);
  Shape shape = x.shape();
  shape[0] = floor_div(x.dim(0), element_count(blocks.block));
  Value moved = reshape(x, joined(blocks.block, shape));
  for (int64_t i = blocks.axes() - 1; i >= 0; --i) {
    moved = move_axis(moved, i, (2 * i) + 2);
    shape[i + 1] *= blocks.block[i];
  }
  Shape kept = shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    kept[axis] += -blocks.low[axis] - blocks.high[axis];
  }
  if (const Value result = dilated_result(node, kept)) return result;
  return slice(reshape(moved, shape), blocks.low, kept, Ints(x.rank(), 1));
}

Value move_blocks(const TfNode& node, Value (*move)(Value, int64_t, bool)) {
  const int64_t channels = node.choice("data_format", {"NHWC", "NCHW"}) == "NHWC" ? 3 : 1;
  const Value x = move_axis(node.input_of_rank(0, 4), channels, 1);
  return move_axis(move(x, node.integer("block_size"), true), 1, channels);
}

/// The position in `format` of each of these axes.
Value positions_in(Graph& graph, DType dtype, std::string_view format, std::string_view axes) {
  if (!std::ranges::is_permutation(format, axes)) {
    fail_invalid("the formats '{}' and '{}' have different axes", format, axes);
  }
  Shape positions;
  for (const char axis : axes) positions.emplace_back(static_cast<int64_t>(format.find(axis)));
  return vector_of(graph, dtype, positions);
}

Value permute_sizes(const TfNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  std::string from(node.text("src_format", "NHWC"));
  std::string to(node.text("dst_format", "NCHW"));
  if (static_size(x.dim(0), "the number of axes") == std::ssize(from) - 2) {
    for (std::string* format : {&from, &to}) {
      std::erase_if(*format, [](char axis) { return axis == 'N' || axis == 'C'; });
    }
  }
  if (x.dim(0) != std::ssize(from)) fail_invalid("{} does not fit the format '{}'", x.type(), from);
  return gather(x, {positions_in(node.graph(), DType::i64, from, to)}, 0, false);
}

Value map_axes(const TfNode& node) {
  const Value axes = node.input(0);
  const Value table = positions_in(node.graph(), axes.dtype(), node.text("dst_format", "NCHW"),
                                   node.text("src_format", "NHWC"));
  return gather(table, {axes}, 0, true);
}

}  // namespace

Blocks blocks_of(const TfNode& node) {
  Blocks blocks;
  blocks.block =
      node.has("block_size") ? Shape(2, node.integer("block_size")) : node.shape_input(1);
  const int64_t rank = node.input_of_min_rank(0, blocks.axes() + 1).rank();
  const Shape borders = node.shape_input(node.input_count() - 1);
  if (std::ssize(borders) != 2 * blocks.axes()) {
    fail_invalid("it has {} borders for a block of {} axes", borders.size(), blocks.axes());
  }
  blocks.low = blocks.high = Shape(rank, 0);
  for (int64_t i = 0; i < blocks.axes(); ++i) {
    require_nonnegative(node.graph(), blocks.block[i] - 1, "a block cannot be empty");
    blocks.low[i + 1] = borders[2 * i];
    blocks.high[i + 1] = borders[(2 * i) + 1];
  }
  return blocks;
}

Rules array_layout_rules() {
  return {
      {"BatchToSpace", batch_to_space},
      {"BatchToSpaceND", batch_to_space},
      {"BroadcastArgs", broadcast_arguments},
      {"BroadcastTo", broadcast_input},
      {"Concat", [](const TfNode& node) { return concatenate(node, 0); }},
      {"ConcatOffset", concat_offsets},
      {"ConcatV2", [](const TfNode& node) { return concatenate(node, node.input_count() - 1); }},
      {"ConjugateTranspose", permute},
      {"DataFormatDimMap", map_axes},
      {"DataFormatVecPermute", permute_sizes},
      {"DepthToSpace", [](const TfNode& node) { return move_blocks(node, depth_to_space); }},
      {"ExpandDims", expand_dims},
      {"Pack", pack},
      {"ParallelConcat", [](const TfNode& node) { return concat(node.inputs(), 0); }},
      {"Rank", rank_of},
      {"Reshape", reshape_to},
      {"Shape", shapes_of},
      {"ShapeN", shapes_of},
      {"Size", size_of},
      {"SpaceToBatch", space_to_batch},
      {"SpaceToBatchND", space_to_batch},
      {"SpaceToDepth", [](const TfNode& node) { return move_blocks(node, space_to_depth); }},
      {"Squeeze", squeeze_axes},
      {"Tile", tile_axes},
      {"Transpose", permute},
  };
}

}  // namespace brz::tf
