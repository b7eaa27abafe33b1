#include "passes/cleanup/fold_constants.h"

#include "interpreter/interpreter.h"
#include "ir/analysis/work.h"
#include "ir/builder.h"
#include "passes/constant_values.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr int64_t kMaxBytes = 256 << 10;      // of any tensor that the folder reads or makes
constexpr int64_t kMaxOperations = 16 << 20;  // for one node
constexpr int kMaxUnfoldedNodes = 32;         // that it computes on the way to one constant
constexpr int64_t kMostWidenedBytes = 64;

int64_t count_of(const Shape& shape) { return element_count(shape).constant(); }

bool within_budget(const Node& node) {
  if (node.type().bytes().constant() > kMaxBytes) return false;
  return terms_per_element(node).constant() <=
         kMaxOperations / std::max<int64_t>(count_of(node.type().shape), 1);
}

/// Quantized weights stay bytes, for products of integers to find.
bool widens_weights(const Node& node) {
  if (node.op != Op::cast || node.type().rank() < 2) return false;
  const DType from = node.operands[0].dtype();
  return (from == DType::i8 || from == DType::u8) && byte_width(node.type().dtype) > 1 &&
         count_of(node.type().shape) > kMostWidenedBytes;
}

/// The value of a constant node, computing the unfolded nodes that it uses.
std::optional<Tensor> compute(const Node& node, int& nodes_left) {
  if (!within_budget(node) || widens_weights(node)) return std::nullopt;
  if (node.op == Op::constant) return node.tensor().aligned();
  if (--nodes_left < 0) return std::nullopt;
  std::vector<Tensor> operands;
  for (const Value operand : node.operands) {
    std::optional<Tensor> tensor = compute(*operand.node, nodes_left);
    if (!tensor) return std::nullopt;
    operands.push_back(std::move(*tensor));
  }
  Bindings no_sizes;
  RunContext context;
  return evaluate_node(node, operands, no_sizes, context).front();
}

}  // namespace

bool fold_constants(Graph& graph) {
  ConstantValues constants;
  return rewrite(graph, [&](const Node& node) -> Replacement {
    if (!constants.visit(node) || node.op == Op::constant || node.op == Op::copy)
      return std::nullopt;
    const bool spreads = node.op == Op::broadcast || node.op == Op::iota;
    if ((spreads && count_of(node.type().shape) > 1) || constants.is_inflated(node.result())) {
      return std::nullopt;
    }
    try {
      int nodes_left = kMaxUnfoldedNodes;
      const std::optional<Tensor> tensor = compute(node, nodes_left);
      if (!tensor) return std::nullopt;
      const Value folded = constant(graph, *tensor);
      constants.visit(*folded.node);
      return replace_with(folded);
    } catch (const Error&) {
      return std::nullopt;
    }
  });
}

}  // namespace brz
