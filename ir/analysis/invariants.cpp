#include "ir/analysis/invariants.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "ir/checks/requirements.h"

namespace brz {
namespace {

bool is_simple(Op op) {
  return op == Op::constant || op == Op::pad || op == Op::concat || op == Op::copy ||
         has_trait(op, Trait::view) || has_trait(op, Trait::generator) ||
         has_trait(op, Trait::elementwise);
}

}  // namespace

LoopInvariants::LoopInvariants(const Region& body) {
  const auto is_inner = [&](const std::string& name) { return inner_symbols_.contains(name); };
  for (const auto* nodes : {&body.parameters, &body.nodes}) {
    for (const auto& node : *nodes) {
      inside_.insert(node.get());
      if (is_simple(node->op) &&
          std::ranges::all_of(node->operands, [&](Value x) { return contains(x); }) &&
          std::ranges::none_of(used_symbols(*node), is_inner) &&
          runtime_requirements(*node).empty()) {
        continue;
      }
      varying_.insert(node.get());
      inner_symbols_.insert(node->defines.begin(), node->defines.end());
    }
  }
}

bool LoopInvariants::contains(const Size& size) const {
  std::vector<std::string> symbols;
  collect_symbols(size, symbols);
  return std::ranges::none_of(
      symbols, [&](const std::string& name) { return inner_symbols_.contains(name); });
}

}  // namespace brz
