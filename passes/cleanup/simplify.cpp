#include "passes/cleanup/simplify.h"

#include <algorithm>

#include "ir/analysis/contents.h"
#include "ir/builder.h"
#include "passes/cleanup/dead_code.h"
#include "passes/cleanup/simplify_rules.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// A sweep does not revisit what it built, so a few are needed.
constexpr int kMaxSweeps = 8;

/// `values` as the results of `node`, whose symbols are defined anew from their sizes.
Values as_results(const Node& node, Values values) {
  Graph& graph = *node.graph;
  for (size_t i = 0; i < values.size(); ++i) {
    for (int64_t axis = 0; axis < values[i].rank(); ++axis) {
      const std::string* symbol = node.types[i].shape[axis].as_symbol();
      if (symbol == nullptr || std::ranges::find(node.defines, *symbol) == node.defines.end())
        continue;
      graph.add({.op = Op::bind_size,
                 .operands = {size_value(graph, values[i].dim(axis))},
                 .defines = {*symbol}});
    }
    values[i] = reshape(values[i], node.types[i].shape);
  }
  return values;
}

Replacement simplify_control_flow(const Node& node) {
  const std::optional<Tensor> known = splat_value(node.operands.front());
  if (!known) return std::nullopt;
  const bool condition = known->int_at(0) != 0;
  if (node.op == Op::branch) {
    return as_results(node, inline_region(*node.graph, node.regions[condition ? 0 : 1], {}));
  }
  if (node.op == Op::loop && !condition) {
    return as_results(node, Values(node.operands.begin() + 1, node.operands.end()));
  }
  if (node.op == Op::check && condition &&
      node.operands.size() == 1 + node.integers("places").size()) {
    return replace_with(node.operands.front());
  }
  return std::nullopt;
}

Replacement simplify_node(const Node& node) {
  if (has_trait(node.op, Trait::control_flow) || node.op == Op::check) {
    return simplify_control_flow(node);
  }
  if (node.types.size() != 1 || node.operands.empty() || !node.regions.empty() ||
      !node.defines.empty() || node.op == Op::copy) {
    return std::nullopt;
  }
  if (std::optional<Shape> contents = infer_contents(node)) {
    return replace_with(sizes(*node.graph, node.type(), std::move(*contents)));
  }
  if (element_count(node.type().shape) == 0 && node.op != Op::broadcast) {
    return replace_with(full(*node.graph, node.type(), 0));
  }
  return replace_with(has_trait(node.op, Trait::elementwise) ? simplify_elementwise(node)
                                                             : simplify_structure(node));
}

}  // namespace

bool simplify(Graph& graph) {
  const auto rule = [](const Node& node) -> Replacement {
    try {
      return simplify_node(node);
    } catch (const Error& error) {
      // Joining two nodes showed that they cannot both run. That is for the run to report, as
      // they may be in a branch that is never taken.
      if (error.kind() != ErrorKind::invalid) throw;
      return std::nullopt;
    }
  };
  int sweeps = 0;
  while (sweeps < kMaxSweeps && rewrite(graph, rule)) {
    remove_dead_code(graph);
    ++sweeps;
  }
  return sweeps > 0;
}

}  // namespace brz
