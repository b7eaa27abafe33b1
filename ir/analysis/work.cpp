#include "ir/analysis/work.h"

#include <unordered_map>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

Size operations_in(const Node& holder) {
  Size sum = 0;
  Size products = 0;
  for (const auto& node : holder.regions.front().nodes) {
    const Size count = operation_count(*node);
    sum += count;
    if (has_trait(node->op, Trait::product)) products += count;
  }
  // In a lowered product, the other nodes, such as those that unpack operands, cost little.
  return has_trait(holder.op, Trait::epilogue) && products != 0 ? products : sum;
}

}  // namespace

Size terms_per_element(const Node& node) {
  if (node.op == Op::reduce_window) return element_count(to_shape(node.integers("window")));
  if (node.op == Op::dot) return node.operands[0].dim(-1);
  if (node.op != Op::conv) return 1;
  const Shape& weights = node.operands[1].shape();
  return element_count(Shape(weights.begin(), weights.end() - 1));
}

Size operation_count(const Node& node) {
  if (node.op == Op::fusion || has_trait(node.op, Trait::composite)) return operations_in(node);
  if (node.op == Op::reduce || node.op == Op::arg_reduce || node.op == Op::scan) {
    return element_count(node.operands[0].shape());
  }
  const bool is_product = has_trait(node.op, Trait::product);
  if (!is_product && node.op != Op::reduce_window && !has_trait(node.op, Trait::elementwise))
    return 0;
  return element_count(node.type().shape) * terms_per_element(node) * (is_product ? 2 : 1);
}

Size traffic_bytes(const Node& node) {
  Size bytes = 0;
  for (const Type& type : node.types) bytes += type.bytes();
  if (node.op != Op::fusion) {
    for (const Value operand : node.operands) bytes += operand.type().bytes();
    return bytes;
  }
  std::unordered_map<Value, Size> read;
  for (const auto& user : node.regions.front().nodes) {
    if (user->op == Op::reshape) continue;
    for (const Value& operand : user->operands) {
      const bool picks =
          (user->op == Op::gather || user->op == Op::slice) && &operand == user->operands.data();
      read[without_reshapes(operand)] += picks ? user->type().bytes() : operand.type().bytes();
    }
  }
  for (const auto& parameter : node.regions.front().parameters) {
    const Size whole = parameter->type().bytes();
    const auto found = read.find(parameter->results().front());
    bytes += found == read.end() ? whole : min(whole, found->second);
  }
  return bytes;
}

}  // namespace brz
