#include "passes/restructure/unstack.h"

#include <map>
#include <tuple>

#include "ir/analysis/queries.h"
#include "ir/builder.h"
#include "passes/cleanup/simplify_rules.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

constexpr int64_t kLongestAxis = 4;
constexpr int64_t kNoAxis = -1;
/// Each node is computed once for each position, so the code grows with this.
constexpr int kMaxDepth = 12;

/// The short axis from which a slice takes one position, and leaves the other axes whole.
int64_t picked_axis(const Node& node) {
  if (node.op != Op::slice) return kNoAxis;
  const Value x = node.operands[0];
  int64_t picked = kNoAxis;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size& start = node.sizes("starts")[axis];
    const Size& length = node.type().shape[axis];
    if (start == 0 && length == x.dim(axis) && node.integers("steps")[axis] == 1) continue;
    if (picked != kNoAxis || length != 1 || !is_static({start, x.dim(axis)}) ||
        x.dim(axis).constant() > kLongestAxis) {
      return kNoAxis;
    }
    picked = axis;
  }
  return picked;
}

/// Slices what a broadcast repeats, so that `pack` can lay that out by itself.
Value sliced(Value x, int64_t axis, int64_t position) {
  if (x.op() == Op::broadcast) {
    const Value source = x.node->operands[0];
    const int64_t own = axis - (x.rank() - source.rank());
    Shape shape = x.shape();
    shape[axis] = 1;
    if (own >= 0 && source.dim(own) == x.dim(axis))
      return broadcast_to(slice_axis(source, own, position, 1), shape);
  }
  return slice_axis(x, axis, position, 1);
}

class Unstacker {
 public:
  explicit Unstacker(Graph& graph) : graph_(graph) { find_wanted_axes(graph.body); }

  bool run() {
    return rewrite(graph_, [&](const Node& node) -> Replacement {
      const int64_t axis = picked_axis(node);
      if (axis == kNoAxis || !is_unstacked(node.operands[0])) return std::nullopt;
      return replace_with(at(node.operands[0], axis, node.sizes("starts")[axis].constant()));
    });
  }

 private:
  /// The axis from which all users of a value take single positions, and how far away they are.
  struct Wish {
    int64_t axis;
    int depth;
  };

  /// The region that it is made in, a node and its result, an axis, and a position on that.
  using Part = std::tuple<const Region*, const Node*, int, int64_t, int64_t>;

  bool is_unstacked(Value x) const {
    const auto wish = wishes_.find(x);
    return has_trait(x.op(), Trait::elementwise) && wish != wishes_.end() &&
           wish->second.axis != kNoAxis && wish->second.depth < kMaxDepth;
  }

  void note(Value x, Wish wish) {
    Wish& known = wishes_.try_emplace(x, wish).first->second;
    known = {known.axis == wish.axis ? wish.axis : kNoAxis, std::max(known.depth, wish.depth)};
  }

  void find_wanted_axes(const Region& region) {
    for (const Value result : region.results) note(result, {kNoAxis, 0});
    for (size_t i = region.nodes.size(); i-- > 0;) {
      const Node& node = *region.nodes[i];
      for (const Region& inner : node.regions) find_wanted_axes(inner);
      Wish wish = {picked_axis(node), 0};
      if (node.types.size() == 1 && is_unstacked(node.result())) {
        wish = wishes_.at(node.result());
        ++wish.depth;
      }
      // What a region uses from outside counts as needed whole, so that no work moves into a loop.
      for (const Value used : used_values(node)) note(used, wish);
    }
  }

  Value at(Value x, int64_t axis, int64_t position) {
    const Part key = {&graph_.insertion(), x.node, x.result, axis, position};
    if (const auto found = made_.find(key); found != made_.end()) return found->second;
    if (!is_unstacked(x)) return made_[key] = sliced(x, axis, position);
    Values operands;
    for (const Value operand : x.node->operands) operands.push_back(at(operand, axis, position));
    const Origin outer = std::exchange(graph_.origin, x.node->origin);
    const Value part = rebuild_elementwise(*x.node, operands);
    graph_.origin = outer;
    return made_[key] = part;
  }

  Graph& graph_;
  std::unordered_map<Value, Wish> wishes_;
  std::map<Part, Value> made_;
};

}  // namespace

bool unstack_short_axes(Graph& graph) { return Unstacker(graph).run(); }

}  // namespace brz
