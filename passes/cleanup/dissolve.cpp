#include "passes/cleanup/dissolve.h"

#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {

bool dissolve_lowering(Graph& graph) {
  return rewrite(graph, [&](Node& node) -> Replacement {
    if (node.op != Op::cluster && node.op != Op::fusion && node.op != Op::transfer)
      return std::nullopt;
    // The sources of such a node only repeat those of other nodes.
    node.origin.sources.clear();
    graph.origin.sources.clear();
    if (node.op == Op::transfer) return node.operands;
    return inline_region(graph, node.regions.front(), node.operands);
  });
}

}  // namespace brz
