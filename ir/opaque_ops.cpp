// The type rules and the builders of the opaque ops.
#include "ir/builder.h"
#include "ir/checks/type_rules.h"

namespace brz {
namespace {

const Type& operand(const Node& node, size_t index, int64_t least_rank) {
  const Type& type = node.operands[index].type();
  if (!accepts_dtype(node.op, type.dtype) || type.rank() < least_rank)
    fail_invalid("{} does not take {}", node.op, type);
  return type;
}

Size defined_count(const Node& node) {
  if (node.defines.size() != 1)
    fail_invalid("{} defines one size, not {}", node.op, node.defines.size());
  return Size::symbol(node.defines.front());
}

}  // namespace

rules::Types rules::nonzero(const Node& node, Requirements& /*needs*/) {
  return {{DType::i64, {operand(node, 0, 0).rank(), defined_count(node)}}};
}

rules::Types rules::host_call(const Node& node, Requirements& /*needs*/) {
  const Type order = {DType::boolean, {}};
  if (node.operands.front().type() != order || node.types.empty() || node.type() != order)
    fail_invalid("the first operand and the first result of a host_call are {}", order);
  return node.types;
}

rules::Types rules::top_k(const Node& node, Requirements& needs) {
  Type type = operand(node, 0, 1);
  const int64_t axis = node.integer("axis");
  if (axis != normalize_axis(axis, type.rank()) || node.sizes("count").size() != 1) {
    fail_invalid("top_k takes an axis that is not negative, and one count");
  }
  const Size& count = node.sizes("count").front();
  needs.push_back({count, false, "the count is negative"});
  needs.push_back(
      {type.shape[axis] - count, false, "the axis has fewer elements than are asked for"});
  type.shape[axis] = count;
  return {type, {DType::i64, type.shape}};
}

rules::Types rules::unique(const Node& node, Requirements& /*needs*/) {
  Type type = operand(node, 0, 1);
  const Type per_slice = {DType::i64, {std::exchange(type.shape.front(), defined_count(node))}};
  const Type per_distinct = {DType::i64, {type.shape.front()}};
  return {type, per_distinct, per_slice, per_distinct};
}

rules::Types rules::non_max_suppression(const Node& node, Requirements& needs) {
  const Type& boxes = operand(node, 0, 3);
  const Type& scores = operand(node, 1, 3);
  const Type limit = {boxes.dtype, {}};
  if (boxes.rank() != 3 || scores.rank() != 3 || scores.dtype != boxes.dtype ||
      node.operands[2].type() != Type{DType::i64, {}} || node.operands[3].type() != limit ||
      node.operands[4].type() != limit) {
    fail_invalid("non_max_suppression does not take {}",
                 join(node.operands, ", ", [](Value value) { return to_string(value.type()); }));
  }
  needs.push_back({boxes.shape[2] - 4, true, "a box has four numbers"});
  needs.push_back({boxes.shape[0] - scores.shape[0], true, "the batch sizes differ"});
  needs.push_back(
      {boxes.shape[1] - scores.shape[2], true, "the numbers of boxes and scores differ"});
  return {{DType::i64, {defined_count(node), 3}}};
}

rules::Types rules::dft(const Node& node, Requirements& needs) {
  const Type& type = operand(node, 0, 2);
  needs.push_back({type.shape.back() - 2, true, "a complex number has two parts"});
  return {type};
}

rules::Types rules::det(const Node& node, Requirements& needs) {
  const Type& type = operand(node, 0, 2);
  needs.push_back(
      {type.shape.back() - type.shape[type.rank() - 2], true, "the matrices are not square"});
  return {{type.dtype, {type.shape.begin(), type.shape.end() - 2}}};
}

Node& add_opaque(Op op, Values operands, Attributes attributes,
                 std::initializer_list<std::string_view> size_hints) {
  Graph& graph = operands.front().graph();
  Node node{op, std::move(operands), std::move(attributes)};
  for (const std::string_view hint : size_hints) node.defines.push_back(graph.fresh_symbol(hint));
  return graph.add(std::move(node));
}

Value nonzero(Value x) { return add_opaque(Op::nonzero, {x}, {}, {"found"}).result(); }

Values top_k(Value x, int64_t axis, const Size& count, bool smallest) {
  const Attributes attributes = {{"axis", normalize_axis(axis, x.rank())}, {"count", Shape{count}}};
  return add_opaque(Op::top_k, {x}, with_flag(attributes, "smallest", smallest)).results();
}

Values unique(Value x, bool sorted) {
  return add_opaque(Op::unique, {x}, with_flag({}, "sorted", sorted), {"distinct"}).results();
}

Value non_max_suppression(Value boxes, Value scores, Value most, Value overlap_limit,
                          Value score_limit) {
  return add_opaque(Op::non_max_suppression,
                    {boxes, scores, reshape(most, {}), reshape(overlap_limit, {}),
                     reshape(score_limit, {})},
                    {}, {"kept"})
      .result();
}

Value dft(Value x, bool inverse) {
  return add_opaque(Op::dft, {x}, with_flag({}, "inverse", inverse)).result();
}

Value det(Value x) { return add_opaque(Op::det, {x}).result(); }

}  // namespace brz
