#include "ir/checks/type_rules.h"

#include <algorithm>

#include "ir/analysis/indexing.h"

namespace brz::rules {
namespace {

const Type& operand(const Node& node, size_t index) { return node.operands[index].type(); }

const Type& declared_type(const Node& node) {
  if (node.types.size() != 1) fail_invalid("needs one result type");
  return node.types.front();
}

void expect_type(std::string_view what, const Type& given, const Type& wanted) {
  if (given != wanted) fail_invalid("{} is {}, not {}", what, given, wanted);
}

void expect_accepted(Op op, DType dtype) {
  if (!accepts_dtype(op, dtype)) fail_invalid("{} does not take {}", op, dtype);
}

template <class List>
const List& expect_length(std::string_view name, const List& list, int64_t length) {
  if (std::ssize(list) != length) {
    fail_invalid("'{}' has {} entries, not {}", name, list.size(), length);
  }
  return list;  // NOLINT(bugprone-return-const-ref-from-parameter): no caller gives a temporary
}

const Ints& ints_at_least(const Node& node, std::string_view name, int64_t length, int64_t least) {
  const Ints& values = expect_length(name, node.integers(name), length);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
    fail_invalid("'{}' is [{}], but must be at least {}", name, join(values), least);
  }
  return values;
}

const Shape& padding(const Node& node, std::string_view name, int64_t length, Requirements& needs) {
  const Shape& amounts = expect_length(name, node.sizes(name), length);
  for (const Size& amount : amounts) needs.push_back({amount, false, "the padding is negative"});
  return amounts;
}

void expect_combiner(const Node& node, DType dtype) {
  const std::optional<Op> combine = node.combiner();
  if (!combine) return;
  if (!has_trait(*combine, Trait::combiner)) fail_invalid("cannot combine with {}", *combine);
  expect_accepted(*combine, dtype);
}

/// The number of positions of a window on each axis.
Shape slide(const Node& node, std::span<const Size> input, std::span<const Size> window,
            Requirements& needs) {
  const int64_t rank = std::ssize(input);
  const Ints& strides = ints_at_least(node, "strides", rank, 1);
  const Ints& dilations = ints_at_least(node, "dilations", rank, 1);
  const Shape& low = padding(node, "low", rank, needs);
  const Shape& high = padding(node, "high", rank, needs);
  Shape output;
  for (int64_t i = 0; i < rank; ++i) {
    needs.push_back({window[i] - 1, false, "the window is empty"});
    const Size room = input[i] + low[i] + high[i] - (window[i] - 1) * dilations[i] - 1;
    output.push_back(floor_div(room, strides[i]) + 1);
    needs.push_back({output.back(), false, "the window is larger than the padded input"});
  }
  return output;
}

/// The shape that gathering with the operands from `first_index` on gives.
Shape gathered_shape(const Node& node, size_t first_index, Requirements& needs) {
  const Shape& data = operand(node, 0).shape;
  const auto count = static_cast<int64_t>(node.operands.size() - first_index);
  const int64_t axis = axis_of(node, std::ssize(data));
  if (axis + count > std::ssize(data)) {
    fail_invalid("{} indices from axis {} are too many for {}", count, axis, operand(node, 0));
  }
  const Shape& picks = operand(node, first_index).shape;
  for (size_t i = first_index; i < node.operands.size(); ++i) {
    const Type& index = operand(node, i);
    if (!is_integer(index.dtype)) fail_invalid("an index is {}, not of integers", index);
    expect_type("an index", index, {index.dtype, picks});
  }
  Shape shape(data.begin(), data.begin() + axis);
  shape.insert(shape.end(), picks.begin(), picks.end());
  shape.insert(shape.end(), data.begin() + axis + count, data.end());
  for (int64_t i = axis; i < axis + count; ++i) {
    if (provably_le(1, data[i])) continue;
    needs.push_back({data[i] - min(element_count(shape), 1), false, "an empty axis is indexed"});
  }
  return shape;
}

bool defines(const Node& node, const Size& size) {
  const std::string* symbol = size.as_symbol();
  return symbol != nullptr && std::ranges::find(node.defines, *symbol) != node.defines.end();
}

/// `given` must be `wanted`, but for the sizes that `definer` defines, which may be anything.
void expect_fit(std::string_view what, const Type& given, const Type& wanted, const Node& definer) {
  bool fits = given.dtype == wanted.dtype && given.rank() == wanted.rank();
  for (int64_t i = 0; fits && i < given.rank(); ++i) {
    fits = given.shape[i] == wanted.shape[i] || defines(definer, wanted.shape[i]);
  }
  if (!fits) fail_invalid("{} is {}, not {}", what, given, wanted);
}

/// Each symbol that the node defines must be exactly one size of its results.
void expect_own_sizes(const Node& node) {
  for (const std::string& symbol : node.defines) {
    int64_t places = 0;
    for (const Type& type : node.types)
      places += std::ranges::count(type.shape, Size::symbol(symbol));
    if (places != 1) fail_invalid("the new size '{}' stands in {} places, not 1", symbol, places);
  }
}

const Type& condition_type() {
  static const Type type{DType::boolean, {}};
  return type;
}

/// A kernel need not hold a reduction's operand in memory, so no allocation would refuse its size.
Requirement is_countable(const Shape& shape) {
  constexpr int64_t kMaxCount = int64_t{1} << 60;
  return {kMaxCount - element_count(shape), false, "the operand is too large"};
}

}  // namespace

int64_t axis_of(const Node& node, int64_t rank) {
  const int64_t axis = node.integer("axis");
  if (axis < 0 || axis >= rank) fail_invalid("axis {} is out of range for rank {}", axis, rank);
  return axis;
}

Types same(const Node& node, Requirements& /*needs*/) {
  const Type& type = operand(node, 0);
  expect_accepted(node.op, type.dtype);
  if (node.operands.size() == 2) expect_type("the second operand", operand(node, 1), type);
  return {type};
}

Types compare(const Node& node, Requirements& needs) {
  return {{DType::boolean, same(node, needs).front().shape}};
}

Types select(const Node& node, Requirements& /*needs*/) {
  const Type& type = operand(node, 1);
  expect_type("the condition", operand(node, 0), {DType::boolean, type.shape});
  expect_type("the third operand", operand(node, 2), type);
  return {type};
}

Types cast(const Node& node, Requirements& /*needs*/) {
  expect_accepted(node.op, operand(node, 0).dtype);
  expect_accepted(node.op, declared_type(node).dtype);
  return {{declared_type(node).dtype, operand(node, 0).shape}};
}

Types bitcast(const Node& node, Requirements& needs) {
  const DType from = operand(node, 0).dtype;
  const DType to = declared_type(node).dtype;
  if (byte_width(from) != byte_width(to)) fail_invalid("{} and {} differ in width", from, to);
  return cast(node, needs);
}

Types declared(const Node& node, Requirements& needs) {
  for (const Size& size : declared_type(node).shape) {
    needs.push_back({size, false, "a size is negative"});
  }
  return node.types;
}

Types constant(const Node& node, Requirements& /*needs*/) {
  const Tensor& tensor = node.tensor();
  for (int64_t i = 0; tensor.dtype() == DType::string && i < tensor.count(); ++i) {
    if (tensor.int_at(i) != 0) fail_invalid("a text that is not empty needs a string_constant");
  }
  return {tensor.type()};
}

Types iota(const Node& node, Requirements& needs) {
  axis_of(node, declared_type(node).rank());
  if (is_storage(node.type().dtype)) fail_invalid("cannot make {}", node.type());
  return declared(node, needs);
}

Types sizes(const Node& node, Requirements& needs) {
  const Type& type = declared_type(node);
  if (!is_static(type.shape) || is_float(type.dtype) || is_storage(type.dtype))
    fail_invalid("cannot make {}", type);
  expect_length("values", node.sizes("values"), element_count(type.shape).constant());
  return declared(node, needs);
}

Types reshape(const Node& node, Requirements& needs) {
  const Shape shape = declared(node, needs).front().shape;
  needs.push_back({element_count(shape) - element_count(operand(node, 0).shape), true,
                   "the numbers of elements differ"});
  return {{operand(node, 0).dtype, shape}};
}

Types transpose(const Node& node, Requirements& /*needs*/) {
  const Type& type = operand(node, 0);
  const Ints& permutation = node.integers("permutation");
  if (!std::ranges::is_permutation(permutation, all_axes(type.rank()))) {
    fail_invalid("[{}] is no permutation of the axes of {}", join(permutation), type);
  }
  return {{type.dtype, permuted(type.shape, permutation)}};
}

Types broadcast(const Node& node, Requirements& needs) {
  const Type& from = operand(node, 0);
  const Shape to = declared(node, needs).front().shape;
  if (from.shape.size() > to.size()) fail_invalid("cannot broadcast {} to [{}]", from, join(to));
  const size_t added = to.size() - from.shape.size();
  for (size_t i = 0; i < from.shape.size(); ++i) {
    const Size& size = from.shape[i];
    needs.push_back({(size - 1) * (size - to[added + i]), true, "the shapes do not broadcast"});
  }
  return {{from.dtype, to}};
}

Types slice(const Node& node, Requirements& needs) {
  const Type& from = operand(node, 0);
  const Shape shape = declared(node, needs).front().shape;
  expect_length("shape", shape, from.rank());
  const Shape& starts = expect_length("starts", node.sizes("starts"), from.rank());
  const Ints& steps = expect_length("steps", node.integers("steps"), from.rank());
  for (int64_t i = 0; i < from.rank(); ++i) {
    if (steps[i] == 0) fail_invalid("a step is 0");
    const Size last = starts[i] + (shape[i] - 1) * slice_step(node, i);
    const auto [lowest, highest] =
        slice_step(node, i) > 0 ? std::pair(starts[i], last) : std::pair(last, starts[i]);
    for (const Size& slack : {lowest, from.shape[i] - 1 - highest}) {
      // An empty slice may start anywhere.
      if (!provably_nonnegative(slack)) {
        needs.push_back({max(slack, -shape[i]), false, "the slice is out of range"});
      }
    }
  }
  return {{from.dtype, shape}};
}

Types pad(const Node& node, Requirements& needs) {
  Type type = operand(node, 0);
  expect_type("the fill value", operand(node, 1), {type.dtype, {}});
  const Shape& low = padding(node, "low", type.rank(), needs);
  const Shape& high = padding(node, "high", type.rank(), needs);
  const Ints& interior = ints_at_least(node, "interior", type.rank(), 0);
  for (int64_t i = 0; i < type.rank(); ++i) {
    Size& size = type.shape[i];
    if (interior[i] != 0) size += max(size - 1, 0) * interior[i];
    size += low[i] + high[i];
  }
  return {type};
}

Types concat(const Node& node, Requirements& /*needs*/) {
  Type type = operand(node, 0);
  const int64_t axis = axis_of(node, type.rank());
  Size total = 0;
  for (const Value part : node.operands) {
    if (part.rank() == type.rank()) type.shape[axis] = part.dim(axis);
    expect_type("a part", part.type(), type);
    total += part.dim(axis);
  }
  type.shape[axis] = total;
  return {type};
}

Types gather(const Node& node, Requirements& needs) {
  return {{operand(node, 0).dtype, gathered_shape(node, 1, needs)}};
}

Types scatter(const Node& node, Requirements& needs) {
  const Type& data = operand(node, 0);
  expect_type("the update", operand(node, 1), {data.dtype, gathered_shape(node, 2, needs)});
  expect_combiner(node, data.dtype);
  return {data};
}

Types reduce(const Node& node, Requirements& needs) {
  Type type = operand(node, 0);
  needs.push_back(is_countable(type.shape));
  expect_combiner(node, type.dtype);
  const Ints& axes = node.integers("axes");
  int64_t above = type.rank();
  for (size_t i = axes.size(); i-- > 0;) {
    if (axes[i] < 0 || axes[i] >= above) {
      fail_invalid("[{}] are not ascending axes of {}", join(axes), operand(node, 0));
    }
    above = axes[i];
    type.shape.erase(type.shape.begin() + above);
  }
  return {type};
}

Types arg_reduce(const Node& node, Requirements& needs) {
  Shape shape = operand(node, 0).shape;
  needs.push_back(is_countable(shape));
  if (node.combiner() != Op::min && node.combiner() != Op::max) fail_invalid("needs min or max");
  expect_combiner(node, operand(node, 0).dtype);
  shape.erase(shape.begin() + axis_of(node, std::ssize(shape)));
  return {{DType::i64, shape}};
}

Types reduce_window(const Node& node, Requirements& needs) {
  const Type& type = operand(node, 0);
  expect_combiner(node, type.dtype);
  const Shape window = to_shape(ints_at_least(node, "window", type.rank(), 1));
  return {{type.dtype, slide(node, type.shape, window, needs)}};
}

Types scan(const Node& node, Requirements& /*needs*/) {
  const Type& type = operand(node, 0);
  axis_of(node, type.rank());
  expect_combiner(node, type.dtype);
  return {type};
}

Types dot(const Node& node, Requirements& /*needs*/) {
  Type type = operand(node, 0);
  const Type& right = operand(node, 1);
  expect_accepted(node.op, type.dtype);
  const int64_t batch = right.rank() - 2;
  if (type.dtype != right.dtype || batch < 0 || type.rank() <= batch ||
      !std::equal(right.shape.begin(), right.shape.begin() + batch, type.shape.begin()) ||
      type.shape.back() != right.shape[batch]) {
    fail_invalid("cannot multiply {} by {}", type, right);
  }
  type.shape.back() = right.shape.back();
  return {type};
}

Types conv(const Node& node, Requirements& needs) {
  const Type& input = operand(node, 0);
  const Type& weights = operand(node, 1);
  expect_accepted(node.op, input.dtype);
  const int64_t groups = node.integer("groups");
  if (input.dtype != weights.dtype || input.rank() < 3 || input.rank() != weights.rank() ||
      groups < 1) {
    fail_invalid("cannot convolve {} with {} in {} groups", input, weights, groups);
  }
  const size_t space = input.shape.size() - 2;
  const Size& outputs = weights.shape.back();
  needs.push_back({input.shape.back() - weights.shape[space] * groups, true,
                   "the input's channels do not match the weights"});
  needs.push_back({mod(outputs, groups), true, "the groups do not divide the output's channels"});
  Shape shape = slide(node, std::span(input.shape).subspan(1, space),
                      std::span(weights.shape).first(space), needs);
  shape.insert(shape.begin(), input.shape.front());
  shape.push_back(outputs);
  return {{input.dtype, shape}};
}

Types branch(const Node& node, Requirements& /*needs*/) {
  expect_type("the condition", operand(node, 0), condition_type());
  expect_own_sizes(node);
  for (const Region& region : node.regions) {
    expect_length("parameters", region.parameters, 0);
    expect_length("yield", region.results, std::ssize(node.types));
    for (size_t i = 0; i < node.types.size(); ++i) {
      expect_fit("a branch's result", region.results[i].type(), node.types[i], node);
    }
  }
  return node.types;
}

Types loop(const Node& node, Requirements& /*needs*/) {
  const Region& body = node.regions.front();
  const int64_t carried = std::ssize(node.operands) - 1;
  expect_length("parameters", body.parameters, carried);
  expect_length("yield", body.results, carried + 1);
  expect_length("results", node.types, carried);
  expect_type("the condition", operand(node, 0), condition_type());
  expect_type("the next condition", body.results[0].type(), condition_type());
  expect_own_sizes(node);
  for (int64_t i = 0; i < carried; ++i) {
    const Node& parameter = *body.parameters[i];
    expect_own_sizes(parameter);
    expect_fit("an initial value", operand(node, i + 1), parameter.type(), parameter);
    expect_fit("a next value", body.results[i + 1].type(), parameter.type(), parameter);
    expect_fit("a carried value", parameter.type(), node.types[i], node);
  }
  return node.types;
}

Types check(const Node& node, Requirements& /*needs*/) {
  const Ints& places = node.integers("places");
  const int64_t conditions = std::ssize(node.operands) - std::ssize(places);
  const auto is_outside = [&](int64_t at) {
    return at < 0 || at > std::ssize(node.text("message"));
  };
  if (conditions < 1 || !std::ranges::is_sorted(places) || std::ranges::any_of(places, is_outside))
    fail_invalid("'places' must ascend within the message, with an operand to show at each");
  for (int64_t i = 0; i < std::ssize(node.operands); ++i) {
    if (i < conditions) expect_type("an operand", operand(node, i), condition_type());
    if (is_narrow(operand(node, i).dtype)) fail_invalid("it cannot show {}", operand(node, i));
  }
  return {condition_type()};
}

Types bind_size(const Node& node, Requirements& /*needs*/) {
  expect_type("the operand", operand(node, 0), {DType::i64, {}});
  expect_length("defines", node.defines, 1);
  return {};
}

Types with_room(const Node& node, Requirements& /*needs*/) {
  expect_length("defines", node.defines, 1);
  expect_length("count", node.sizes("count"), 1);
  expect_length("length", node.sizes("length"), 1);
  const bool has_starts = node.integer("has_starts") != 0;
  Types types;
  for (size_t i = 0; i + (has_starts ? 1 : 0) < node.operands.size(); ++i) {
    Type& type = types.emplace_back(operand(node, i));
    const int64_t axis = axis_of(node, type.rank());
    if (type.shape[axis] != operand(node, 0).shape[axis]) fail_invalid("its lengths differ");
    type.shape[axis] = Size::symbol(node.defines[0]);
  }
  if (types.empty()) fail_invalid("it has no input");
  return types;
}

Types without_room(const Node& node, Requirements& needs) {
  Type type = operand(node, 0);
  const Size& length = expect_length("length", node.sizes("length"), 1)[0];
  Size& size = type.shape[axis_of(node, type.rank())];
  needs.push_back({length, false, "a size is negative"});
  needs.push_back({size - length, false, "its length is beyond its operand"});
  size = length;
  return {type};
}

Types closed_region(const Node& node, Requirements& /*needs*/) {
  const Region& region = node.regions.front();
  expect_length("parameters", region.parameters, std::ssize(node.operands));
  for (size_t i = 0; i < node.operands.size(); ++i) {
    expect_type("an operand", operand(node, i), region.parameters[i]->type());
  }
  Types types;
  for (const Value result : region.results) types.push_back(result.type());
  return types;
}

}  // namespace brz::rules
