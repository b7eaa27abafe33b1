#include "passes/restructure/expand.h"

#include <limits>

#include "ir/builder.h"
#include "passes/cloning.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

Value expand_arg_reduce(const Node& node) {
  const Value x = node.operands.front();
  const int64_t axis = node.integer("axis");
  Value wins = equal(x, reduce(x, node.combiner().value_or(Op::max), {axis}, true));
  if (is_float(x.dtype())) wins = wins | not_equal(x, x);
  const bool narrow = provably_le(x.dim(axis), std::numeric_limits<int32_t>::max());
  const DType dtype = narrow ? DType::i32 : DType::i64;
  const Value position = iota(x.graph(), {dtype, x.shape()}, axis);
  const Value length = cast(size_value(x.graph(), x.dim(axis)), dtype);
  Value found = node.integer("last") != 0 ? reduce(select(wins, position, 0), Op::max, {axis})
                                          : reduce(select(wins, position, length), Op::min, {axis});
  if (!provably_le(1, x.dim(axis))) found = clamp(found, 0, length);
  return cast(found, DType::i64);
}

/// A kernel tests the parts of a concat one by one, for each element.
Value expand_concat(const Node& node) {
  constexpr int64_t kMaxParts = 16;
  if (std::ssize(node.operands) <= kMaxParts) return {};
  Values parts = node.operands;
  while (parts.size() > 1) {
    Values joined;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = std::ranges::next(first, kMaxParts, parts.end());
      joined.push_back(concat(Values(first, end), node.integer("axis")));
      first = end;
    }
    parts = std::move(joined);
  }
  return parts.front();
}

}  // namespace

bool expand_composites(Graph& graph, const HasKernel& has_kernel) {
  const auto expand = [&](const Node& node) -> Replacement {
    if (node.op == Op::concat) return replace_with(expand_concat(node));
    if (node.op == Op::arg_reduce) return replace_with(expand_arg_reduce(node));
    if (!has_trait(node.op, Trait::composite)) return std::nullopt;
    // A kernel writes one tensor, whose sizes are known before it runs.
    if (node.types.size() == 1 && node.defines.empty() && has_kernel(node)) return std::nullopt;
    return inline_region(graph, node.regions.front(), node.operands);
  };
  // From the outside in, since a node in a decomposition gets its device from the composite.
  bool changed = false;
  while (Rewriter(graph, Rewriter::Composites::left_whole).run(expand)) changed = true;
  return changed;
}

}  // namespace brz
