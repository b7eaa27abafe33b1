#include "compiler/kernel/attention.h"

#include "ir/analysis/queries.h"

namespace brz {

Attention::Attention(const Node& composite)
    : node(composite),
      last_product(composite.regions.front().results.front().node),
      undefined_rows(static_cast<UndefinedRows>(composite.choice("undefined_rows"))) {
  for (const auto& inner : composite.regions.front().nodes) {
    if (inner->op == Op::dot && first_product == nullptr) first_product = inner.get();
    if (inner->op == Op::reduce && inner->combiner() == Op::max) scores = inner->operands[0];
    if (inner->op == Op::max && without_reshapes(inner->operands[0]).op() == Op::reduce)
      sink = inner->operands[1];
  }
  const Node& values = *last_product->operands[1].node;
  if (values.op == Op::select) is_filled = values.operands[0];
  queries = first_product->operands[0];
  if (queries.op() == Op::cast) queries = queries.node->operands[0];
}

Value Attention::outside(Value inner) const {
  if (inner.op() == Op::select) inner = inner.node->operands[1];
  if (inner.op() == Op::cast) inner = inner.node->operands[0];
  return node.operands[parameter_position(node.regions.front(), inner).value()];
}

const Node* attention_in(const Node& fusion) {
  for (const auto& node : fusion.regions.front().nodes) {
    if (node->op == Op::fused_attention) return node.get();
  }
  return nullptr;
}

}  // namespace brz
