// The type rules and the builders of the opaque ops.
#include "ir/builder.h"
#include "ir/checks/type_rules.h"

namespace brz {
namespace {

using Requirements = std::vector<Requirement>;
using Types = std::vector<Type>;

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

Attributes flag(std::string_view name, bool set) {
  return set ? Attributes{{name, int64_t{1}}} : Attributes();
}

Node& add_counting(Op op, Values operands, Attributes attributes, std::string_view count_name) {
  Graph& graph = operands.front().graph();
  return graph.add({.op = op,
                    .operands = std::move(operands),
                    .attributes = std::move(attributes),
                    .defines = {graph.fresh_symbol(count_name)}});
}

}  // namespace

Types rules::nonzero(const Node& node, Requirements& /*needs*/) {
  return {{DType::i64, {operand(node, 0, 0).rank(), defined_count(node)}}};
}

Types rules::top_k(const Node& node, Requirements& needs) {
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

Types rules::unique(const Node& node, Requirements& /*needs*/) {
  Type type = operand(node, 0, 1);
  const Type per_slice = {DType::i64, {std::exchange(type.shape.front(), defined_count(node))}};
  const Type per_distinct = {DType::i64, {type.shape.front()}};
  return {type, per_distinct, per_slice, per_distinct};
}

Types rules::non_max_suppression(const Node& node, Requirements& needs) {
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

Types rules::dft(const Node& node, Requirements& needs) {
  const Type& type = operand(node, 0, 2);
  needs.push_back({type.shape.back() - 2, true, "a complex number has two parts"});
  return {type};
}

Types rules::det(const Node& node, Requirements& needs) {
  const Type& type = operand(node, 0, 2);
  needs.push_back(
      {type.shape.back() - type.shape[type.rank() - 2], true, "the matrices are not square"});
  return {{type.dtype, {type.shape.begin(), type.shape.end() - 2}}};
}

Value nonzero(Value x) { return add_counting(Op::nonzero, {x}, {}, "found").result(); }

Values top_k(Value x, int64_t axis, const Size& count, bool smallest) {
  Attributes attributes = flag("smallest", smallest);
  attributes.insert(attributes.begin(),
                    {{"axis", normalize_axis(axis, x.rank())}, {"count", Shape{count}}});
  return x.graph().add({Op::top_k, {x}, std::move(attributes)}).results();
}

Values unique(Value x, bool sorted) {
  return add_counting(Op::unique, {x}, flag("sorted", sorted), "distinct").results();
}

Value non_max_suppression(Value boxes, Value scores, Value most, Value overlap_limit,
                          Value score_limit) {
  return add_counting(Op::non_max_suppression,
                      {boxes, scores, reshape(most, {}), reshape(overlap_limit, {}),
                       reshape(score_limit, {})},
                      {}, "kept")
      .result();
}

Value dft(Value x, bool inverse) {
  return x.graph().add({Op::dft, {x}, flag("inverse", inverse)}).result();
}

Value det(Value x) { return x.graph().add({Op::det, {x}}).result(); }

}  // namespace brz
