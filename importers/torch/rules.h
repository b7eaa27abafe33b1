// The table of import rules. Each file of ops/ holds the rules of one family of ops.
#pragma once

#include <variant>

#include "importers/torch/node.h"

namespace brz::aten {

/// A rule that takes complex tensors sees their parts on a last axis.
enum class Complex : uint8_t { refused, taken };

struct Rule {
  /// Overloads, with spaces between them. The default one goes by the op's name alone.
  std::string_view ops;
  std::variant<Value (*)(const AtenNode&), Values (*)(const AtenNode&)> function;
  Complex complex = Complex::refused;
};

using Rules = std::vector<Rule>;

Rules arithmetic_rules();
Rules attention_rules();
Rules complex_rules();
Rules control_flow_rules();
Rules convolution_rules();
Rules embedding_rules();
Rules generator_rules();
Rules indexing_rules();
Rules normalization_rules();
Rules pooling_rules();
Rules product_rules();
Rules reduction_rules();
Rules resize_rules();
Rules sampling_rules();
Rules transcendental_rules();
Rules view_rules();

/// Its results. Those that Braze does not make are null, or left out at the end.
Values apply_rule(const AtenNode& node);

/// The overloads that have a rule, in order.
std::vector<std::string> supported_ops();

}  // namespace brz::aten
