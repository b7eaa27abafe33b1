#include "importers/torch/rules.h"

#include <map>
#include <sstream>

namespace brz::aten {
namespace {

/// An op may have one rule for real tensors, and another for complex ones.
using Table = std::multimap<std::string, Rule, std::less<>>;

Table collect_rules() {
  Table rules;
  for (const auto family :
       {arithmetic_rules, attention_rules, control_flow_rules, convolution_rules, embedding_rules,
        generator_rules, indexing_rules, normalization_rules, pooling_rules, product_rules,
        reduction_rules, resize_rules, sampling_rules, transcendental_rules, view_rules,
        complex_rules}) {
    for (const Rule& rule : family()) {
      std::istringstream ops{std::string(rule.ops)};
      for (std::string op; ops >> op;) rules.emplace(op, rule);
    }
  }
  return rules;
}

const Table& all_rules() {
  static const Table rules = collect_rules();
  return rules;
}

}  // namespace

Values apply_rule(const AtenNode& node) {
  const auto [first, end] = all_rules().equal_range(node.op());
  const bool is_complex = node.has_complex_values();
  for (auto each = first; each != end; ++each) {
    if (is_complex && each->second.complex == Complex::refused) continue;
    return std::visit([&](auto build) { return Values{build(node)}; }, each->second.function);
  }
  fail_unsupported("Braze lacks this op{}", first != end ? " for complex numbers" : "");
}

std::vector<std::string> supported_ops() {
  std::vector<std::string> ops;
  for (const auto& [op, rule] : all_rules()) {
    if (ops.empty() || ops.back() != op) ops.push_back(op);
  }
  return ops;
}

}  // namespace brz::aten
