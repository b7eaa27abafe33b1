#include "passes/constant_values.h"

#include <algorithm>

#include "ir/analysis/queries.h"

namespace brz {
namespace {

/// Padding weights to whole vectors may multiply their size.
constexpr int64_t kMaxGrowth = 4;
constexpr int64_t kNegligibleCount = 64;

int64_t count_of(Value value) { return element_count(value.shape()).constant(); }

}  // namespace

bool ConstantValues::visit(const Node& node) {
  if (node.op == Op::constant) {
    source_counts_[&node] = node.tensor().count();
    return true;
  }
  if (node.types.size() != 1 || !node.regions.empty() || !node.defines.empty() ||
      node.op == Op::parameter || has_trait(node.op, Trait::effect) ||
      has_trait(node.op, Trait::per_run) ||
      !std::ranges::all_of(node.operands, [&](Value operand) { return contains(operand); }) ||
      !used_symbols(node).empty()) {
    return false;
  }
  int64_t count = 0;
  for (const Value operand : node.operands) {
    count += std::min(source_counts_.at(operand.node), kMaxSymbolValue);
  }
  // What is stored on purpose is a source of its own.
  source_counts_[&node] =
      node.op == Op::copy ? count_of(node.result()) : std::min(count, count_of(node.result()));
  return true;
}

bool ConstantValues::is_inflated(Value value) const {
  return count_of(value) > (kMaxGrowth * source_counts_.at(value.node)) + kNegligibleCount;
}

bool ConstantValues::is_unpacked(Value value) const {
  constexpr int64_t kBitsPerWord = 32;
  return count_of(value) / kBitsPerWord <= source_counts_.at(value.node);
}

}  // namespace brz
