// Copies nodes between regions.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "ir/graph.h"

namespace brz {

using ValueMap = std::unordered_map<Value, Value>;

/// Appends a copy of `node` to the region being built, and maps its results in `copies`. A value
/// that `copies` lacks stands for itself.
Node& clone_node(const Node& node, ValueMap& copies);

/// A copy that is in no region, and has the operands of the original.
std::unique_ptr<Node> detached_copy(const Node& node);

/// A copy to run, which shares the elements of the constants.
std::unique_ptr<Graph> clone_graph(const Graph& graph);

/// Appends copies of the region's nodes, with `arguments` for its parameters. Returns its results.
Values inline_region(Graph& graph, const Region& region, const Values& arguments);

/// Appends a node of `op`, whose region holds copies of `members` and yields `outputs`. Each other
/// value that they use becomes an operand: `outside` gives its stand-in in the region being built.
Node& outline(Op op, Attributes attributes, std::span<Node* const> members, const Values& outputs,
              const std::function<Value(Value)>& outside);

/// Builds the chain of views that ends in `x` again, on `source` in place of `under_views(x)`.
Value with_views_of(Value x, Value source);

/// An i32 value that fits `dtype`, in that. Where it is made of bytes, it is made again from those,
/// so that only bytes pass between kernels.
Value computed_in(Value x, DType dtype);

/// Whether the node costs nothing where it is used, so that each user may have its own copy: a
/// view, a generator, or a constant of one element.
bool is_free(const Node& node);

}  // namespace brz
