#include "passes/restructure/recognize_norms.h"

#include "formulas/norms.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

Value recognize(const Node& node) {
  if (node.op != Op::reshape || node.operands[0].op() != Op::instance_norm) return {};
  const Node& norm = *node.operands[0].node;
  const Value grouped = norm.operands[0];
  if (grouped.op() != Op::reshape || grouped.rank() < 2) return {};
  const Value x = grouped.node->operands[0];
  const Size& groups = grouped.dim(1);
  const auto is_per_group = [&](Value vector) { return vector.shape() == Shape{groups}; };
  if (x.rank() < 3 || x.dim(0) != grouped.dim(0) || !is_static({x.dim(1), groups}) || groups == 0 ||
      x.dim(1) == 0 || mod(x.dim(1), groups) != 0 || !is_per_group(norm.operands[1]) ||
      !is_per_group(norm.operands[2])) {
    return {};
  }
  return reshape(
      group_norm(x, norm.operands[1], norm.operands[2], groups.constant(), norm.real("epsilon")),
      node.type().shape);
}

}  // namespace

bool recognize_group_norms(Graph& graph) {
  return rewrite(graph, [](const Node& node) { return replace_with(recognize(node)); });
}

}  // namespace brz
