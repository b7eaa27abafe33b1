// Ops that cut a tensor, turn it around, or extend it at its borders.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "formulas/formulas.h"
#include "formulas/layouts.h"
#include "formulas/positions.h"
#include "importers/tensorflow/ops/arrays/array_ops.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// What an index expression such as `x[1:, ..., None, i]` selects.
struct StridedSlice {
  std::vector<Selection> axes;  // one for each axis of the tensor
  Shape shape;                  // of the result, with its new axes and without the indexed ones

  Shape counts() const {
    Shape counts;
    for (const Selection& axis : axes) counts.push_back(axis.count);
    return counts;
  }
};

Selection select_index(Graph& graph, const Size& dim, const Integer& index) {
  if (index.known && index.known->is_constant()) {
    const Size position = index.known->constant() < 0 ? dim + *index.known : *index.known;
    // One that is out of range is an error only if it is reached.
    if (!provably_lt(position, 0) && !provably_le(dim, position)) return {position, 1, 1, {}};
  }
  return {.count = 1, .listed = reshape(index.value(graph), {1})};
}

/// The bound that a slice leaves out: beyond the end of the axis that the steps lead to if `side`
/// is 1, and beyond the end that they come from if it is -1.
Integer open_bound(Graph& graph, const Integer& step, int64_t side) {
  const int64_t far = side * kMaxSymbolValue;
  if (step.known && step.known->is_constant()) return {step.known->constant() > 0 ? far : -far, {}};
  return {std::nullopt, apply(Op::sign, step.value(graph)) * far};
}

StridedSlice strided_slice_of(const TfNode& node, const Shape& shape) {
  Graph& graph = node.graph();
  const Integers begin = node.integer_inputs(1);
  const Integers end = node.integer_inputs(2);
  const Integers steps = node.integer_inputs(3);
  const int64_t entries = std::ssize(begin);
  if (std::ssize(end) != entries || std::ssize(steps) != entries) {
    fail_invalid("it has {} starts, {} ends and {} steps", entries, end.size(), steps.size());
  }
  const auto mask = [&](std::string_view name) {
    return static_cast<uint32_t>(node.integer(name, 0));
  };
  const auto has = [&](std::string_view name, int64_t entry) {
    return entry < 32 && ((mask(name) >> entry) & 1U) != 0;
  };
  if (std::popcount(mask("ellipsis_mask")) > 1) fail_invalid("it has more than one ellipsis");
  int64_t unnamed = std::ssize(shape);
  for (int64_t i = 0; i < entries; ++i) {
    if (!has("ellipsis_mask", i) && !has("new_axis_mask", i)) --unnamed;
  }
  if (unnamed < 0) fail_invalid("it has too many indices for the shape [{}]", join(shape));

  StridedSlice slice;
  const auto next_size = [&] { return shape[slice.axes.size()]; };
  const auto keep = [&](const Selection& selection) {
    slice.shape.push_back(selection.count);
    slice.axes.push_back(selection);
  };
  const auto keep_unnamed = [&] {
    for (; unnamed > 0; --unnamed) keep({0, next_size(), 1, {}});
  };
  for (int64_t i = 0; i < entries; ++i) {
    if (has("ellipsis_mask", i)) {
      keep_unnamed();
    } else if (has("new_axis_mask", i)) {
      slice.shape.emplace_back(1);
    } else if (has("shrink_axis_mask", i)) {
      slice.axes.push_back(select_index(graph, next_size(), begin[i]));
    } else {
      const Integer first = has("begin_mask", i) ? open_bound(graph, steps[i], -1) : begin[i];
      const Integer last = has("end_mask", i) ? open_bound(graph, steps[i], 1) : end[i];
      keep(select_range(graph, next_size(), first, last, steps[i], -1));
    }
  }
  keep_unnamed();
  return slice;
}

Value strided_slice(const TfNode& node) {
  Value x = node.input(0);
  const StridedSlice slice = strided_slice_of(node, x.shape());
  for (int64_t axis = 0; axis < x.rank(); ++axis) x = select_along(x, axis, slice.axes[axis]);
  return reshape(x, slice.shape);
}

/// Zeros with `size` on one axis, to which `x` is added at these positions.
Value add_at(Value x, int64_t axis, const Size& size, Value positions) {
  Type type = x.type();
  type.shape[axis] = size;
  return scatter(full(x.graph(), type, 0), x, {positions}, axis, true,
                 x.dtype() == DType::boolean ? Op::bit_or : Op::add);
}

/// Puts back what `select_along` took from an axis of this size, among zeros.
Value spread_along(Value x, int64_t axis, const Size& size, const Selection& selection) {
  if (selection.listed) return add_at(x, axis, size, selection.listed);
  Shape low(x.rank(), 0);
  Shape high(x.rank(), 0);
  Ints gaps(x.rank(), 0);
  gaps[axis] = std::abs(selection.step) - 1;
  low[axis] = selection.step > 0 ? selection.start : size - 1 - selection.start;
  high[axis] = size - low[axis] - selection.count - max(selection.count - 1, 0) * gaps[axis];
  if (selection.step > 0) return pad(x, 0, low, high, gaps);
  return pad(reverse(x, axis), 0, high, low, gaps);
}

Value strided_slice_gradient(const TfNode& node) {
  const Shape shape = node.shape_input(0);
  const StridedSlice slice = strided_slice_of(node, shape);
  Value x = reshape(with_shape(node.input(4), slice.shape), slice.counts());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    x = spread_along(x, axis, shape[axis], slice.axes[axis]);
  }
  return x;
}

/// A size, or `rest` if it is -1.
Size size_or_rest(const Integer& size, const Size& rest) {
  if (size.is(-1)) return rest;
  if (!size.known) {
    const Value given = size.computed;
    return to_size(select(equal(given, -1), size_value(given.graph(), rest), given));
  }
  if (size.known->is_constant() || provably_nonnegative(*size.known)) return size.size();
  return *size.known + is_zero(*size.known + 1) * (rest + 1);
}

Value slice_block(const TfNode& node) {
  const Value x = node.input(0);
  const Shape starts = node.shape_input(1);
  const Integers counts = node.integer_inputs(2);
  if (std::ssize(starts) != x.rank() || std::ssize(counts) != x.rank()) {
    fail_invalid("it has {} starts and {} sizes for {}", starts.size(), counts.size(), x.type());
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(size_or_rest(counts[axis], x.dim(axis) - starts[axis]));
  }
  return slice(x, starts, shape, Ints(x.rank(), 1));
}

Values split_evenly(const TfNode& node) {
  const Value x = node.input(1);
  const int64_t axis = node.axis_input(0, x.rank());
  const int64_t parts = node.output_count("num_split", 1);
  return cut_into(x, axis, Shape(parts, floor_div(x.dim(axis), parts)));
}

Values split_by_sizes(const TfNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis_input(2, x.rank());
  const Integers given = node.integer_inputs(1);
  if (std::ssize(given) != node.integer("num_split")) {
    fail_invalid("it has {} sizes for {} outputs", given.size(), node.integer("num_split"));
  }
  Size rest = x.dim(axis);
  for (const Integer& size : given) rest += -size_or_rest(size, 0);
  Shape counts;
  for (const Integer& size : given) counts.push_back(size_or_rest(size, rest));
  return cut_into(x, axis, counts);
}

Values unpack(const TfNode& node) {
  const Value x = node.input(0);
  const int64_t axis = normalize_axis(node.integer("axis", 0), x.rank());
  Values parts = cut_into(x, axis, Shape(node.output_count("num", 0), 1));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

struct Borders {
  Shape low;
  Shape high;
};

Borders borders_of(const TfNode& node) {
  const Value x = node.input(0);
  const Shape amounts = node.shape_input(1);
  if (std::ssize(amounts) != 2 * x.rank()) {
    fail_invalid("it has {} paddings for {}", amounts.size(), x.type());
  }
  Borders borders;
  for (size_t i = 0; i < amounts.size(); ++i) {
    (i % 2 == 0 ? borders.low : borders.high).push_back(amounts[i]);
  }
  return borders;
}

Value pad_with_constant(const TfNode& node) {
  const auto [low, high] = borders_of(node);
  const Operand fill = node.input_count() > 2 ? Operand(node.input(2)) : 0;
  return pad(node.input(0), fill, low, high);
}

/// The mode, once it is sure that an axis of this size has enough elements for it.
std::string_view mirror_mode(const TfNode& node, const Size& size, const Size& widest) {
  const bool reflects = node.choice("mode", {"REFLECT", "SYMMETRIC"}) == "REFLECT";
  require_nonnegative(node.graph(), size - (reflects ? 1 : 0) - widest,
                      "the padding is wider than what it mirrors");
  return reflects ? "reflect" : "symmetric";
}

Value mirror_pad(const TfNode& node) {
  const auto [low, high] = borders_of(node);
  Value x = node.input(0);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (low[axis] == 0 && high[axis] == 0) continue;
    const std::string_view mode = mirror_mode(node, x.dim(axis), max(low[axis], high[axis]));
    x = pad_from_within(x, axis, low[axis], high[axis], mode);
  }
  return x;
}

Value mirror_pad_gradient(const TfNode& node) {
  const auto [low, high] = borders_of(node);
  Value x = widen(node.input(0));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (low[axis] == 0 && high[axis] == 0) continue;
    const Size size = x.dim(axis) - low[axis] - high[axis];
    const std::string_view mode = mirror_mode(node, size, max(low[axis], high[axis]));
    x = add_at(x, axis, size, padded_positions(node.graph(), size, low[axis], high[axis], mode));
  }
  return cast(x, node.input(0).dtype());
}

Value reverse_flagged(const TfNode& node) {
  Value x = node.input(0);
  const Ints flags = node.constant_input(1).to_ints();
  if (std::ssize(flags) != x.rank()) fail_invalid("it has {} flags for {}", flags.size(), x.type());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (flags[axis] != 0) x = reverse(x, axis);
  }
  return x;
}

Value reverse_axes(const TfNode& node) {
  Value x = node.input(0);
  for (const int64_t axis : normalize_axes(node.constant_input(1).to_ints(), x.rank())) {
    x = reverse(x, axis);
  }
  return x;
}

Value reverse_sequence(const TfNode& node) {
  const Value x = node.input(0);
  const Ints axes =
      normalize_axes({node.integer("batch_dim", 0), node.integer("seq_dim")}, x.rank());
  const auto [first, second] = std::ranges::minmax(axes);
  const Value moved = move_axis(move_axis(x, first, 0), second, 1);
  const Value reversed = reverse_sequences(moved, node.input(1), axes[1] == first ? 0 : 1);
  return move_axis(move_axis(reversed, 1, second), 0, first);
}

Value roll(const TfNode& node) {
  Value x = node.input(0);
  const Integers shifts = node.integer_inputs(1);
  const Ints axes = node.constant_input(2).to_ints();
  if (shifts.size() != axes.size()) {
    fail_invalid("it has {} shifts for {} axes", shifts.size(), axes.size());
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = normalize_axis(axes[i], x.rank());
    const Size wrapped = mod(shifts[i].signed_size(), max(x.dim(axis), 1));
    const Values parts = cut_into(x, axis, {x.dim(axis) - wrapped, wrapped});
    x = concat({parts[1], parts[0]}, axis);
  }
  return x;
}

}  // namespace

Value update_strided_slice(const TfNode& node, Value data, Value update) {
  const StridedSlice slice = strided_slice_of(node, data.shape());
  update = reshape(broadcast_to(update, slice.shape), slice.counts());
  Ints partial;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (!slice.axes[axis].is_whole(data.dim(axis))) partial.push_back(axis);
  }
  if (partial.empty()) return update;
  const int64_t count = partial.back() - partial.front() + 1;
  Values positions;
  for (int64_t i = 0; i < count; ++i) {
    const Selection& selection = slice.axes[partial.front() + i];
    positions.push_back(along_axis(selection.positions(node.graph()), i, count));
  }
  return scatter(data, update, positions, partial.front(), true);
}

Rules slicing_rules() {
  return {
      {"MirrorPad", mirror_pad},
      {"MirrorPadGrad", mirror_pad_gradient},
      {"Pad", pad_with_constant},
      {"PadV2", pad_with_constant},
      {"Reverse", reverse_flagged},
      {"ReverseSequence", reverse_sequence},
      {"ReverseV2", reverse_axes},
      {"Roll", roll},
      {"Slice", slice_block},
      {"Split", split_evenly},
      {"SplitV", split_by_sizes},
      {"StridedSlice", strided_slice},
      {"StridedSliceGrad", strided_slice_gradient},
      {"TensorStridedSliceUpdate",
       [](const TfNode& node) { return update_strided_slice(node, node.input(0), node.input(4)); }},
      {"Unpack", unpack},
  };
}

}  // namespace brz::tf
