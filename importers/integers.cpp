#include "importers/integers.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/contents.h"
#include "ir/indexing.h"

namespace brz {
namespace {

constexpr int64_t kMaxElements = 1 << 16;

int64_t count_of(Value value) {
  const int64_t count = element_count(value.shape()).constant();
  if (count > kMaxElements) fail_invalid("{} is too large for a list of sizes", value.type());
  return count;
}

/// One element of a tensor of static shape, in row-major order.
struct Element {
  Value tensor;
  int64_t position;

  Value scalar() const {
    const Value flat = reshape(tensor, {element_count(tensor.shape())});
    return reshape(slice_axis(flat, 0, position, 1), {});
  }
};

/// The element of an operand that this one is a copy of, if there is one.
std::optional<Element> source_of(const Element& element) {
  const Node& node = *element.tensor.node;
  const auto is_fixed = [](Value operand) { return is_static(operand.shape()); };
  const bool moves = has_trait(node.op, Trait::view) || node.op == Op::concat;
  if (!moves || !std::ranges::all_of(node.operands, is_fixed)) return std::nullopt;

  Index index = delinearize(element.position, element.tensor.shape());
  auto operand = node.operands.begin();
  if (node.op == Op::concat) {
    const int64_t axis = node.integer("axis");
    for (; provably_le(operand->dim(axis), index[axis]); ++operand)
      index[axis] += -operand->dim(axis);
  } else {
    index = operand_index(node, index);
  }
  const Size position = linearize(index, operand->shape());
  if (!position.is_constant()) return std::nullopt;
  return Element{*operand, position.constant()};
}

Element origin_of(Element element) {
  while (const std::optional<Element> source = source_of(element)) element = *source;
  return element;
}

Integer integer_at(const Element& wanted, Evaluator& evaluator) {
  Element element = origin_of(wanted);
  // The result is cast to i64 anyway, so one such cast on the way changes nothing.
  if (element.tensor.op() == Op::cast && element.tensor.dtype() == DType::i64) {
    element = origin_of({element.tensor.node->operands.front(), element.position});
  }
  if (const std::optional<Shape> contents = known_contents(element.tensor)) {
    return {(*contents)[element.position], {}};
  }
  if (const std::optional<Tensor> tensor = evaluator.try_evaluate(element.tensor)) {
    return {tensor->int_at(element.position), {}};
  }
  return {std::nullopt, cast(element.scalar(), DType::i64)};
}

}  // namespace

Value Integer::value(Graph& graph) const { return known ? size_value(graph, *known) : computed; }

Size Integer::size() const {
  if (!known) return to_size(computed);
  if (provably_lt(*known, 0)) fail_invalid("a size cannot be {}", *known);
  return *known;
}

Size Integer::signed_size() const {
  if (known) return *known;
  const Size positive = to_size(maximum(computed, 0));
  return positive - to_size(maximum(-computed, 0));
}

Integers to_integers(const Ints& values) {
  Integers integers;
  for (const int64_t value : values) integers.push_back({value, {}});
  return integers;
}

Shape to_sizes(const Integers& integers) {
  Shape sizes;
  for (const Integer& integer : integers) sizes.push_back(integer.size());
  return sizes;
}

Values elements_of(Value value) {
  Values scalars;
  for (int64_t i = 0; i < count_of(value); ++i) scalars.push_back(origin_of({value, i}).scalar());
  return scalars;
}

Integers integers_of(Value value, Evaluator& evaluator) {
  Integers integers;
  for (int64_t i = 0; i < count_of(value); ++i)
    integers.push_back(integer_at({value, i}, evaluator));
  return integers;
}

}  // namespace brz
