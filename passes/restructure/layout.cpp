#include "passes/restructure/layout.h"

#include <algorithm>
#include <unordered_set>

#include "ir/builder.h"
#include "passes/cleanup/simplify_rules.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// Axes of a reshape's operand and of its result that hold the same elements.
struct AxisRun {
  Ints from;
  Ints to;
};

/// Such a reshape only requires the two sizes to be equal, as an importer's do where `(h + 1)/2*2`
/// meets `h`.
bool changes_one_size(const Shape& from, const Shape& to) {
  if (from.size() != to.size()) return false;
  const auto [first, other] = std::ranges::mismatch(from, to);
  return first != from.end() && std::equal(first + 1, from.end(), other + 1);
}

/// Empty if the sizes do not show how the axes match.
std::vector<AxisRun> matching_runs(const Shape& from, const Shape& to) {
  std::vector<AxisRun> runs;
  if (changes_one_size(from, to)) {
    for (int64_t axis = 0; axis < std::ssize(from); ++axis) runs.push_back({{axis}, {axis}});
    return runs;
  }
  int64_t next_from = 0;
  int64_t next_to = 0;
  while (next_from < std::ssize(from) && next_to < std::ssize(to)) {
    AxisRun& run = runs.emplace_back(AxisRun{{next_from++}, {next_to++}});
    while (true) {
      const Size given = element_count(permuted(from, run.from));
      const Size taken = element_count(permuted(to, run.to));
      if (given == taken) break;
      const bool needs_more = estimate(given) < estimate(taken);
      if (needs_more ? next_from == std::ssize(from) : next_to == std::ssize(to)) return {};
      (needs_more ? run.from : run.to).push_back((needs_more ? next_from : next_to)++);
    }
  }
  if (runs.empty()) return {};
  for (; next_from < std::ssize(from); ++next_from) runs.back().from.push_back(next_from);
  for (; next_to < std::ssize(to); ++next_to) runs.back().to.push_back(next_to);
  return element_count(from) == element_count(to) ? runs : std::vector<AxisRun>();
}

/// Rebuilds one node on operands from which a transpose is taken off.
class Sinker {
 public:
  Sinker(const Node& node, const Ints& permutation)
      : node_(node), permutation_(permutation), inverse_(inverse_permutation(permutation)) {}

  /// The node's result with the transpose behind it, or no value.
  Value sink() const {
    if (node_.op == Op::reduce) return sink_reduce();
    if (node_.op == Op::reshape) return sink_reshape();
    if (node_.op == Op::transpose)
      return transpose(first(), permuted(permutation_, node_.integers("permutation")));
    const Value inner = rebuild();
    return inner ? transpose(inner, permutation_) : Value();
  }

 private:
  Value untransposed(Value x) const {
    if (x.op() == Op::transpose && x.node->integers("permutation") == permutation_) {
      return x.node->operands.front();
    }
    return transpose(x, inverse_);
  }

  Values operands() const {
    Values values;
    for (const Value operand : node_.operands) values.push_back(untransposed(operand));
    return values;
  }

  Value first() const { return untransposed(node_.operands.front()); }
  Ints integers(std::string_view name) const { return permuted(node_.integers(name), inverse_); }
  Shape sizes(std::string_view name) const { return permuted(node_.sizes(name), inverse_); }
  int64_t axis() const { return permutation_[node_.integer("axis")]; }
  Op combiner() const { return node_.combiner().value_or(Op::add); }

  /// Whether a broadcast enlarges an image, and does not just spread one number for each channel.
  bool repeats_pixels() const {
    const Shape& from = node_.operands.front().shape();
    return from.size() == node_.type().shape.size() &&
           std::count_if(from.begin() + 1, from.end(), [](const Size& size) { return size != 1; }) >
               1;
  }

  Value rebuild() const {
    if (has_trait(node_.op, Trait::elementwise)) return rebuild_elementwise(node_, operands());
    switch (node_.op) {
      case Op::concat: return concat(operands(), axis());
      case Op::broadcast:
        return repeats_pixels() ? broadcast_to(first(), permuted(node_.type().shape, inverse_))
                                : Value();
      case Op::slice:
        return slice(first(), sizes("starts"), permuted(node_.type().shape, inverse_),
                     integers("steps"));
      case Op::pad:
        return pad(first(), node_.operands[1], sizes("low"), sizes("high"), integers("interior"));
      case Op::reduce_window:
        return reduce_window(
            first(), combiner(), integers("window"),
            {integers("strides"), integers("dilations"), sizes("low"), sizes("high")});
      case Op::gather:
        if (node_.operands.size() != 2 || node_.operands[1].rank() != 1) return {};
        return gather(first(), {node_.operands[1]}, axis(), node_.integer("wrap") != 0);
      default: return {};
    }
  }

  Value sink_reduce() const {
    const Ints axes = permuted(permutation_, node_.integers("axes"));
    Ints remaining;
    for (const int64_t axis : permutation_) {
      if (std::ranges::find(axes, axis) != axes.end()) continue;
      remaining.push_back(axis -
                          std::ranges::count_if(axes, [&](int64_t gone) { return gone < axis; }));
    }
    return transpose(reduce(first(), combiner(), axes), remaining);
  }

  /// The runs of axes that a reshape splits or joins keep their order in memory. So the channel
  /// shuffle `[n, c, h, w] -> [n, 2, c / 2, h, w]` becomes `[n, h, w, c] -> [n, h, w, 2, c / 2]`.
  Value sink_reshape() const {
    std::vector<AxisRun> runs = matching_runs(node_.operands.front().shape(), node_.type().shape);
    if (runs.size() < 2) return {};
    for (AxisRun& run : runs) run.from = permuted(permutation_, run.from);
    std::ranges::sort(runs, {}, [](const AxisRun& run) { return std::ranges::min(run.from); });
    Ints from;
    Ints to;
    for (const AxisRun& run : runs) {
      from.insert(from.end(), run.from.begin(), run.from.end());
      to.insert(to.end(), run.to.begin(), run.to.end());
    }
    if (std::ranges::is_sorted(to) && !std::ranges::is_sorted(from)) return {};
    return transpose(reshape(transpose(first(), from), permuted(node_.type().shape, to)),
                     inverse_permutation(to));
  }

  const Node& node_;
  const Ints& permutation_;
  Ints inverse_;
};

/// Adds the nodes whose results are on the way to some convolution.
void find_feeders(const Region& region, std::unordered_set<const Node*>& feeders) {
  for (size_t i = region.nodes.size(); i-- > 0;) {
    const Node& node = *region.nodes[i];
    for (const Region& inner : node.regions) find_feeders(inner, feeders);
    if (node.op != Op::conv && node.op != Op::weight_gradient && !feeders.contains(&node)) continue;
    for (const Value operand : node.operands) feeders.insert(operand.node);
  }
}

/// As an importer does after any op for images, and before a gradient takes a saved one.
bool puts_channels_first(const Node& node) {
  if (node.op != Op::transpose || node.type().rank() < 4) return false;
  const Ints& order = node.integers("permutation");
  return order[0] == 0 && order[1] == node.type().rank() - 1 &&
         std::is_sorted(order.begin() + 2, order.end());
}

/// Whether a node picks or repeats the elements of its operand to at least twice their number.
bool enlarges(const Node& node) {
  return (node.op == Op::gather || node.op == Op::broadcast) &&
         estimate(element_count(node.type().shape)) / 2 >=
             estimate(element_count(node.operands[0].shape()));
}

}  // namespace

bool sink_transposes(Graph& graph) {
  std::unordered_set<const Node*> feeders;
  find_feeders(graph.body, feeders);
  std::unordered_set<Value> convolved;  // convolutions, and the biases and casts after them
  std::unordered_set<Value> sinking;    // the transposes that come down from a convolution
  return rewrite(graph, [&](const Node& node) -> Replacement {
    if (node.op == Op::conv ||
        std::ranges::any_of(node.operands, [&](Value x) { return convolved.contains(x); })) {
      if (node.op == Op::transpose) {
        sinking.insert(node.result());
      } else if (node.op == Op::conv || has_trait(node.op, Trait::elementwise)) {
        convolved.insert(node.result());
      }
    }
    if (puts_channels_first(node) && feeders.contains(&node)) sinking.insert(node.result());
    const bool any_operand = has_trait(node.op, Trait::elementwise) || node.op == Op::concat;
    const auto candidates =
        std::span(node.operands)
            .first(any_operand ? node.operands.size() : std::min<size_t>(node.operands.size(), 1));
    const auto found =
        std::ranges::find_if(candidates, [&](Value x) { return sinking.contains(x); });
    if (found == candidates.end()) return std::nullopt;
    // With no convolution left to cancel it, a transpose is cheapest while its tensor is small.
    if (enlarges(node) && !feeders.contains(&node)) return std::nullopt;
    const Value result = Sinker(node, found->node->integers("permutation")).sink();
    if (result && result.op() == Op::transpose) sinking.insert(result);
    return replace_with(result);
  });
}

}  // namespace brz
