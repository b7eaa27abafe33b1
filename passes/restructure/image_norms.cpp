#include "passes/restructure/image_norms.h"

#include <algorithm>
#include <unordered_set>

#include "formulas/norms.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// On a shorter last axis, the moments of the lines would be about as large as the tensor.
constexpr int64_t kShortestLine = 4;

Value by_lines(Value x, const Node& norm, const Size& groups) {
  if (x.rank() < 3 || provably_lt(x.dim(-1), kShortestLine) || !is_static({x.dim(1), groups}) ||
      groups == 0 || x.dim(1) == 0 || mod(x.dim(1), groups) != 0) {
    return {};
  }
  return norm_by_lines(x, norm.operands[1], norm.operands[2], groups.constant(),
                       norm.real("epsilon"));
}

/// The tensor whose groups of channels an instance norm takes for its channels, or no value.
Value ungrouped_operand(const Node& norm) {
  const Value grouped = norm.operands[0];
  if (grouped.op() != Op::reshape || grouped.rank() < 2) return {};
  const Value x = grouped.node->operands[0];
  const auto is_per_group = [&](Value vector) { return vector.shape() == Shape{grouped.dim(1)}; };
  return x.rank() > 2 && x.dim(0) == grouped.dim(0) && is_per_group(norm.operands[1]) &&
                 is_per_group(norm.operands[2])
             ? x
             : Value();
}

Value expand(const Node& node) {
  if (node.op == Op::group_norm) return by_lines(node.operands[0], node, node.integer("groups"));
  if (node.op == Op::instance_norm && node.operands[0].rank() > 2 && !ungrouped_operand(node))
    return by_lines(node.operands[0], node, node.operands[0].dim(1));
  if (node.op != Op::reshape || node.operands[0].op() != Op::instance_norm) return {};
  const Node& norm = *node.operands[0].node;
  const Value x = ungrouped_operand(norm);
  const Value normed = x ? by_lines(x, norm, norm.operands[0].dim(1)) : Value();
  return normed ? reshape(normed, node.type().shape) : Value();
}

}  // namespace

bool expand_image_norms(Graph& graph) {
  std::unordered_set<const Node*> after_conv;
  return rewrite(graph, [&](const Node& node) -> Replacement {
    const auto follows = [&](Value operand) { return after_conv.contains(operand.node); };
    if (node.op != Op::conv && std::ranges::none_of(node.operands, follows)) return std::nullopt;
    const Value expanded = expand(node);
    after_conv.insert(expanded ? expanded.node : &node);
    return replace_with(expanded);
  });
}

}  // namespace brz
