#include "importers/tensorflow/rules.h"

#include <algorithm>
#include <unordered_map>

#include "importers/tensorflow/ops/math/complex.h"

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
           complex_rules,        decoding_rules,      example_rules,      fourier_rules,
           message_rules,        ragged_rules,        sparse_rules,       sparse_cross_rules,
           string_rules,         table_rules,         unicode_rules,      collective_rules,
       }) {
    for (const Rule& rule : family()) rules.emplace(rule.op, rule);
  }
  return rules;
}

std::unordered_map<std::string_view, Rule> rules_for_any_numbers() {
  std::unordered_map<std::string_view, Rule> rules = collect_rules();
  for (auto& [op, rule] : rules) {
    if (looks_at_complex_numbers(op)) rule.function = apply_real_or_complex;
  }
  return rules;
}

/// How many outputs one word of `Rule::outputs` stands for.
int64_t outputs_in(std::string_view word, const NodeDef& node) {
  constexpr int64_t kMost = 1 << 16;
  const size_t mark = word.find_first_of("*#");
  if (mark == std::string_view::npos) return 1;
  const AttrDef* count = find_attribute(node.attributes, word.substr(mark + 1));
  if (count == nullptr || count->integers.empty()) return 0;
  return std::clamp<int64_t>(
      word[mark] == '*' ? count->integers.front() : std::ssize(count->integers), 0, kMost);
}

}  // namespace

int Rule::output_position(std::string_view name, const NodeDef& node) const {
  if (outputs.empty()) return 0;
  int64_t position = 0;
  for (std::string_view rest = outputs; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word.substr(0, word.find_first_of("*#")) == name) return static_cast<int>(position);
    position += outputs_in(word, node);
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  fail_invalid("{} has no output '{}'", op, name);
}

const Rule* find_rule(std::string_view op) {
  static const std::unordered_map<std::string_view, Rule> rules = rules_for_any_numbers();
  const auto found = rules.find(op);
  return found != rules.end() ? &found->second : nullptr;
}

Data apply_real_rule(const TfNode& node) {
  static const std::unordered_map<std::string_view, Rule> rules = collect_rules();
  return call_rule(rules.at(node.op()).function, node);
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
