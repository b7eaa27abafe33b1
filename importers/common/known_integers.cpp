#include "importers/common/known_integers.h"

#include <algorithm>
#include <deque>

#include "formulas/formulas.h"
#include "ir/analysis/contents.h"
#include "ir/analysis/indexing.h"

namespace brz {
namespace {

constexpr int64_t kMaxElements = 1 << 16;
constexpr int kMaxNodesOfASize = 64;

int64_t count_of(Value value) {
  const int64_t count = element_count(value.shape()).constant();
  if (count > kMaxElements) fail_invalid("{} is too large for a list of sizes", value.type());
  return count;
}

/// One element of a tensor of static shape, in row-major order.
struct Element {
  Value tensor;
  int64_t position;

  Value scalar() const { return reshape(slice_axis(flattened(tensor), 0, position, 1), {}); }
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

/// Whether the node's result wraps only if the exact result of the arithmetic up to it would.
bool commutes_with_wrapping(const Node& node) {
  const Op op = node.op == Op::reduce ? node.combiner().value_or(Op::add) : node.op;
  return has_trait(op, Trait::view) || op == Op::concat || op == Op::gather || op == Op::cast ||
         op == Op::add || op == Op::sub || op == Op::mul;
}

/// Whether it overflows i32 with small tensors already, as a hash does.
bool is_meant_to_wrap(const Size& size) {
  constexpr int64_t kSmall = 16;
  const Size sample = substitute(size, [](const std::string&) { return Size(kSmall); });
  return sample.constant() < INT32_MIN || sample.constant() > INT32_MAX;
}

/// The contents of a tensor that is used as sizes. A sum or product of sizes in i32 may wrap, so
/// its contents are not known as data. A model that makes it a size relies on it to fit.
std::optional<Shape> contents_as_sizes(Value value, int& nodes_left) {
  if (std::optional<Shape> contents = known_contents(value)) return contents;
  const Node& node = *value.node;
  if ((value.dtype() != DType::i32 && value.dtype() != DType::i64) ||
      !commutes_with_wrapping(node) || --nodes_left < 0) {
    return std::nullopt;
  }
  Node exact{node.op, {}, node.attributes, {{DType::i64, value.shape()}}};
  std::deque<Node> operands;
  for (const Value operand : node.operands) {
    const std::optional<Shape> contents = contents_as_sizes(operand, nodes_left);
    if (!contents) return std::nullopt;
    operands.push_back({Op::sizes, {}, {{"values", *contents}}, {{DType::i64, operand.shape()}}});
    exact.operands.push_back(operands.back().result());
  }
  std::optional<Shape> contents = infer_contents(exact);
  const bool wraps =
      contents && value.dtype() == DType::i32 && std::ranges::any_of(*contents, is_meant_to_wrap);
  return wraps ? std::nullopt : contents;
}

Integer integer_at(const Element& wanted, Evaluator& evaluator) {
  Element element = origin_of(wanted);
  // The result is cast to i64 anyway, so one such cast on the way changes nothing.
  if (element.tensor.op() == Op::cast && element.tensor.dtype() == DType::i64) {
    element = origin_of({element.tensor.node->operands.front(), element.position});
  }
  int nodes_left = kMaxNodesOfASize;
  if (const std::optional<Shape> contents = contents_as_sizes(element.tensor, nodes_left)) {
    return {(*contents)[element.position], {}};
  }
  if (const std::optional<Tensor> tensor = evaluator.try_evaluate(element.tensor)) {
    return {tensor->int_at(element.position), {}};
  }
  return {std::nullopt, cast(element.scalar(), DType::i64)};
}

}  // namespace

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
