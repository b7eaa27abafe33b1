#include "importers/tensorflow/rules.h"

#include <algorithm>
#include <unordered_map>

namespace brz::tf {
namespace {

std::unordered_map<std::string_view, Rule> collect_rules() {
  std::unordered_map<std::string_view, Rule> rules;
  for (const auto family : {
           activation_rules,     arithmetic_rules,    array_layout_rules, call_rules,
           convolution_rules,    detection_rules,     resize_rules,       generator_rules,
           gradient_shape_rules, image_rules,         indexing_rules,     list_rules,
           loss_rules,           normalization_rules, optimizer_rules,    pooling_rules,
           product_rules,        random_rules,        reduction_rules,    segment_rules,
           selection_rules,      slicing_rules,       state_rules,        tensor_array_rules,
           transcendental_rules, variable_rules,      warp_rules,         diagonal_rules,
       }) {
    for (const Rule& rule : family()) rules.emplace(rule.op, rule);
  }
  return rules;
}

}  // namespace

int Rule::output_position(std::string_view name) const {
  if (outputs.empty()) return 0;
  const std::string names = fmt::format(" {} ", outputs);
  const size_t found = names.find(fmt::format(" {} ", name));
  if (found == std::string::npos) fail_invalid("{} has no output '{}'", op, name);
  return static_cast<int>(std::count(names.begin(), names.begin() + found, ' '));
}

const Rule* find_rule(std::string_view op) {
  static const std::unordered_map<std::string_view, Rule> rules = collect_rules();
  const auto found = rules.find(op);
  return found != rules.end() ? &found->second : nullptr;
}

Names supported_ops() {
  // These make up the structure of a body, and need no rule.
  Names names = {"Enter",    "Exit",    "LoopCond", "Merge",     "NextIteration",    "Placeholder",
                 "RefEnter", "RefExit", "RefMerge", "RefSwitch", "RefNextIteration", "Switch"};
  for (const auto& entry : collect_rules()) names.push_back(entry.first);
  std::ranges::sort(names);
  return names;
}

}  // namespace brz::tf
