#include "ir/analysis/views.h"

#include <algorithm>

namespace brz {

Value under_views(Value x) {
  while (has_trait(x.op(), Trait::view)) x = x.node->operands.front();
  return x;
}

bool is_widened(Value x) {
  const Value source = under_views(x);
  return source.op() == Op::cast && is_float(source.node->operands[0].dtype()) &&
         byte_width(source.node->operands[0].dtype()) == 2;
}

bool is_only_use(const Region& region, Value value) {
  for (;; value = value.node->operands.front()) {
    int64_t uses = std::ranges::count(region.results, value);
    for (const auto& node : region.nodes) uses += std::ranges::count(node->operands, value);
    if (uses != 1) return false;
    if (!has_trait(value.op(), Trait::view)) return true;
  }
}

}  // namespace brz
