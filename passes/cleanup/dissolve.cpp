#include "passes/cleanup/dissolve.h"

#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

Values without_any_room(const Node& node) {
  const Value length = size_value(*node.graph, node.operands[0].dim(node.integer("axis")));
  node.graph->add({.op = Op::bind_size, .operands = {length}, .defines = node.defines});
  Values inputs;
  for (const Value result : node.results())
    inputs.push_back(reshape(node.operands[result.result], result.shape()));
  return inputs;
}

}  // namespace

bool dissolve_lowering(Graph& graph) {
  return rewrite(graph, [&](Node& node) -> Replacement {
    if (node.op != Op::cluster && node.op != Op::fusion && !has_trait(node.op, Trait::hands_over))
      return std::nullopt;
    // The sources of such a node only repeat those of other nodes.
    node.origin.sources.clear();
    graph.origin.sources.clear();
    if (node.op == Op::transfer) return node.operands;
    if (node.op == Op::with_room) return without_any_room(node);
    if (node.op == Op::without_room) {
      return Values{slice_axis(node.operands[0], node.integer("axis"), 0, node.sizes("length")[0])};
    }
    return inline_region(graph, node.regions.front(), node.operands);
  });
}

}  // namespace brz
