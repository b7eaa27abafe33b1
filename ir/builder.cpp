#include "ir/builder.h"

#include <algorithm>

#include "ir/analysis/contents.h"
#include "ir/string_ops.h"

namespace brz {
namespace {

/// Adds a node with one result, or a `sizes` or `constant` in its place if its contents are known.
Value add_value(Graph& graph, Node node) {
  const Node& added = graph.add(std::move(node));
  std::optional<Shape> contents = infer_contents(added);
  if (!contents) return added.result();
  Type type = added.type();
  graph.insertion().nodes.pop_back();
  return sizes(graph, std::move(type), std::move(*contents));
}

Value add_value(Op op, Values operands, Attributes attributes = {}, std::vector<Type> types = {}) {
  Graph& graph = operands.front().graph();
  return add_value(graph, {op, std::move(operands), std::move(attributes), std::move(types)});
}

Value materialize(Operand operand, Value beside) {
  return operand.value ? operand.value : scalar(beside.graph(), beside.dtype(), operand.number);
}

Values broadcast_together(Values values) {
  Shape shape;
  for (const Value value : values) shape = broadcast_shapes(shape, value.shape());
  for (Value& value : values) value = broadcast_to(value, shape);
  return values;
}

Ints sorted_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end()) {
    fail_invalid("axis {} is given twice", *twice);
  }
  return axes;
}

template <class List, class Item>
bool all_equal(const List& list, const Item& item) {
  return std::ranges::all_of(list, [&](const auto& each) { return each == item; });
}

Attributes sliding_attributes(Sliding sliding, size_t rank) {
  if (sliding.strides.empty()) sliding.strides.assign(rank, 1);
  if (sliding.dilations.empty()) sliding.dilations.assign(rank, 1);
  if (sliding.low.empty()) sliding.low.assign(rank, 0);
  if (sliding.high.empty()) sliding.high.assign(rank, 0);
  return {{"strides", std::move(sliding.strides)},
          {"dilations", std::move(sliding.dilations)},
          {"low", std::move(sliding.low)},
          {"high", std::move(sliding.high)}};
}

/// Of two sizes that must be equal, the simpler: a constant, or else a lone symbol.
Size more_definite(const Size& a, const Size& b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return a.as_symbol() == nullptr && b.as_symbol() != nullptr ? b : a;
}

/// `x` with `size` on one axis, which is required to be its size already.
Value with_size(Value x, int64_t axis, const Size& size) {
  Shape shape = x.shape();
  shape[normalize_axis(axis, x.rank())] = size;
  return reshape(x, std::move(shape));
}

bool provably_differ(const Size& a, const Size& b) { return (a - b).is_constant() && a != b; }

}  // namespace

int64_t normalize_axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) fail_invalid("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Attributes with_flag(Attributes attributes, std::string_view name, bool set) {
  if (set) attributes.push_back({name, int64_t{1}});
  return attributes;
}

Value constant(Graph& graph, Tensor tensor) {
  for (int64_t i = 0; tensor.dtype() == DType::string && i < tensor.count(); ++i) {
    if (tensor.int_at(i) != 0) return string_constant(graph, tensor);
  }
  return graph.add({Op::constant, {}, {{"value", std::move(tensor)}}}).result();
}

Value scalar(Graph& graph, DType dtype, double number) {
  return constant(graph, Tensor::from_doubles(dtype, {}, {number}));
}

Value full(Graph& graph, const Type& type, double number) {
  return broadcast_to(scalar(graph, type.dtype, number), type.shape);
}

Value iota(Graph& graph, Type type, int64_t axis) {
  axis = normalize_axis(axis, type.rank());
  return graph.add({Op::iota, {}, {{"axis", axis}}, {std::move(type)}}).result();
}

Value sizes(Graph& graph, Type type, Shape elements) {
  if (is_static(elements)) {
    return constant(graph, Tensor::from_ints(type.dtype, to_dims(type.shape), to_dims(elements)));
  }
  return graph.add({Op::sizes, {}, {{"values", std::move(elements)}}, {std::move(type)}}).result();
}

Value size_value(Graph& graph, const Size& size) { return sizes(graph, {DType::i64, {}}, {size}); }

Value shape_value(Graph& graph, const Shape& shape) {
  return sizes(graph, {DType::i64, {std::ssize(shape)}}, shape);
}

Value apply(Op op, Value x) { return add_value(op, {x}); }

Value apply(Op op, Operand a, Operand b) {
  if (!a.value && !b.value) fail_internal("{} of two plain numbers", op);
  const Value first = materialize(a, b.value);
  const Value second = materialize(b, first);
  if (first.dtype() != second.dtype()) {
    fail_invalid("the element types of {} and {} differ", first.type(), second.type());
  }
  return add_value(op, broadcast_together({first, second}));
}

Value select(Value condition, Operand if_true, Operand if_false) {
  if (!if_true.value && !if_false.value) fail_internal("select between two plain numbers");
  const Value first = materialize(if_true, if_false.value);
  return add_value(Op::select,
                   broadcast_together({condition, first, materialize(if_false, first)}));
}

Value cast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : add_value(Op::cast, {x}, {}, {{dtype, x.shape()}});
}

Value bitcast(Value x, DType dtype) {
  return x.dtype() == dtype ? x : add_value(Op::bitcast, {x}, {}, {{dtype, x.shape()}});
}

Value reshape(Value x, Shape shape) {
  if (shape == x.shape()) return x;
  return add_value(Op::reshape, {x}, {}, {{x.dtype(), std::move(shape)}});
}

Value stored(Value x) { return add_value(Op::copy, {x}); }

Value unsqueeze(Value x, const Ints& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : sorted_axes(axes, x.rank() + std::ssize(axes))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return reshape(x, std::move(shape));
}

Value squeeze(Value x, const Ints& axes) {
  const Ints dropped = sorted_axes(axes, x.rank());
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::ranges::binary_search(dropped, axis)) {
      shape.push_back(x.dim(axis));
    } else if (provably_differ(x.dim(axis), 1)) {
      fail_invalid("cannot squeeze axis {} of {}", axis, x.type());
    }
  }
  return reshape(x, std::move(shape));
}

Value transpose(Value x, Ints permutation) {
  for (int64_t& axis : permutation) axis = normalize_axis(axis, x.rank());
  if (permutation == all_axes(x.rank())) return x;
  return add_value(Op::transpose, {x}, {{"permutation", std::move(permutation)}});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  from = normalize_axis(from, x.rank());
  Ints permutation = all_axes(x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, std::move(permutation));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  const size_t added = a.size() - b.size();
  for (size_t i = 0; i < b.size(); ++i) {
    Size& size = shape[added + i];
    if (size.is_constant() && b[i].is_constant() && size != b[i] && size != 1 && b[i] != 1) {
      fail_invalid("the shapes [{}] and [{}] do not broadcast", join(a), join(b));
    }
    size = broadcast_size(size, b[i]);
  }
  return shape;
}

Value broadcast_to(Value x, Shape shape) {
  if (shape == x.shape()) return x;
  return add_value(Op::broadcast, {x}, {}, {{x.dtype(), std::move(shape)}});
}

Value slice(Value x, Shape starts, Shape shape, Ints steps) {
  if (shape == x.shape() && all_equal(starts, 0) && all_equal(steps, 1)) return x;
  return add_value(Op::slice, {x}, {{"starts", std::move(starts)}, {"steps", std::move(steps)}},
                   {{x.dtype(), std::move(shape)}});
}

Value slice_axis(Value x, int64_t axis, const Size& start, const Size& size, int64_t step) {
  axis = normalize_axis(axis, x.rank());
  Shape starts(x.rank(), 0);
  Shape shape = x.shape();
  Ints steps(x.rank(), 1);
  starts[axis] = start;
  shape[axis] = size;
  steps[axis] = step;
  return slice(x, std::move(starts), std::move(shape), std::move(steps));
}

Value pad(Value x, Operand fill, Shape low, Shape high, Ints interior) {
  if (interior.empty()) interior.assign(x.rank(), 0);
  if (all_equal(low, 0) && all_equal(high, 0) && all_equal(interior, 0)) return x;
  return add_value(
      Op::pad, {x, reshape(materialize(fill, x), {})},
      {{"low", std::move(low)}, {"high", std::move(high)}, {"interior", std::move(interior)}});
}

Value concat(Values parts, int64_t axis) {
  if (parts.empty()) fail_invalid("there is nothing to concatenate");
  const Value first = parts.front();
  axis = normalize_axis(axis, first.rank());
  if (parts.size() == 1) return first;
  Shape shape = first.shape();
  for (const Value part : parts) {
    bool fits = part.rank() == first.rank();
    for (int64_t i = 0; fits && i < part.rank(); ++i) {
      fits = i == axis || !provably_differ(shape[i], part.dim(i));
      shape[i] = more_definite(shape[i], part.dim(i));
    }
    if (!fits) {
      fail_invalid("cannot concatenate {} and {} on axis {}", first.type(), part.type(), axis);
    }
  }
  for (Value& part : parts) {
    // One axis at a time, or sizes that differ but have the same product would pass.
    for (int64_t i = 0; i < part.rank(); ++i) {
      if (i != axis) part = with_size(part, i, shape[i]);
    }
  }
  return add_value(Op::concat, std::move(parts), {{"axis", axis}});
}

Value gather(Value data, Values indices, int64_t axis, bool wrap) {
  Values operands = broadcast_together(std::move(indices));
  operands.insert(operands.begin(), data);
  axis = normalize_axis(axis, data.rank());
  return add_value(Op::gather, std::move(operands), with_flag({{"axis", axis}}, "wrap", wrap));
}

Value scatter(Value data, Value updates, Values indices, int64_t axis, bool wrap,
              std::optional<Op> combine) {
  axis = normalize_axis(axis, data.rank());
  Values operands = broadcast_together(std::move(indices));
  const int64_t rest = axis + std::ssize(operands);
  if (!operands.empty() && rest <= data.rank()) {
    Shape shape(data.shape().begin(), data.shape().begin() + axis);
    shape.insert(shape.end(), operands.front().shape().begin(), operands.front().shape().end());
    shape.insert(shape.end(), data.shape().begin() + rest, data.shape().end());
    for (int64_t i = 0; i < updates.rank() && updates.rank() == std::ssize(shape); ++i) {
      if (!provably_differ(updates.dim(i), shape[i])) updates = with_size(updates, i, shape[i]);
    }
  }
  operands.insert(operands.begin(), {data, updates});
  Attributes attributes = with_flag({{"axis", axis}}, "wrap", wrap);
  if (combine) attributes.push_back({"combine", *combine});
  return add_value(Op::scatter, std::move(operands), std::move(attributes));
}

Value reduce(Value x, Op combine, Ints axes, bool keep_axes) {
  if (axes.empty()) return x;
  axes = sorted_axes(std::move(axes), x.rank());
  const Value reduced = add_value(Op::reduce, {x}, {{"axes", axes}, {"combine", combine}});
  return keep_axes ? unsqueeze(reduced, axes) : reduced;
}

Value arg_reduce(Value x, Op combine, int64_t axis, bool last) {
  Attributes attributes = {{"axis", normalize_axis(axis, x.rank())}, {"combine", combine}};
  return add_value(Op::arg_reduce, {x}, with_flag(std::move(attributes), "last", last));
}

Value scan(Value x, Op combine, int64_t axis, bool reverse) {
  Attributes attributes = {{"axis", normalize_axis(axis, x.rank())}, {"combine", combine}};
  return add_value(Op::scan, {x}, with_flag(std::move(attributes), "reverse", reverse));
}

Sliding sliding_of(const Node& node) {
  return {node.integers("strides"), node.integers("dilations"), node.sizes("low"),
          node.sizes("high")};
}

Value reduce_window(Value x, Op combine, Ints window, Sliding sliding) {
  Attributes attributes = sliding_attributes(std::move(sliding), x.rank());
  attributes.insert(attributes.begin(), {"window", std::move(window)});
  attributes.push_back({"combine", combine});
  return add_value(Op::reduce_window, {x}, std::move(attributes));
}

Value conv(Value x, Value weights, Sliding sliding, int64_t groups) {
  Attributes attributes =
      sliding_attributes(std::move(sliding), std::max<int64_t>(x.rank() - 2, 0));
  attributes.push_back({"groups", groups});
  return add_value(Op::conv, {x, weights}, std::move(attributes));
}

Value dot(Value a, Value b) {
  if (a.rank() >= 1 && b.rank() >= 2 && !provably_differ(a.dim(-1), b.dim(-2))) {
    const Size depth = more_definite(a.dim(-1), b.dim(-2));
    a = with_size(a, -1, depth);
    b = with_size(b, -2, depth);
  }
  return add_value(Op::dot, {a, b});
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail_invalid("cannot multiply {} by {}", a.type(), b.type());
  if (b.rank() == 1) return squeeze(matmul(a, unsqueeze(b, {1})), {-1});
  if (b.rank() == 2) return dot(a, b);
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  const auto batch_of = [](Value x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const auto batched = [&](Value x) {
    Shape shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return broadcast_to(x, std::move(shape));
  };
  const Value left = batched(a);
  if (all_equal(batch_of(b), 1)) return dot(left, reshape(b, {b.dim(-2), b.dim(-1)}));
  return dot(left, batched(b));
}

}  // namespace brz
