// The table of import rules. Each file of ops/ holds the rules of one family of ops.
#pragma once

#include <string_view>
#include <vector>

#include "importers/tensorflow/node.h"

namespace brz::tf {

/// Builds all the outputs of one op.
struct Rule {
  std::string_view op;
  RuleFunction<TfNode, Data> function;
  /// Functions refer to outputs by name, so an op that declares more than one gives their names,
  /// with spaces between them. One that declares a single list of outputs does not.
  /// Of several lists, `a*N` has as many as the attribute `N` says, and `a#T` as many as `T` lists.
  std::string_view outputs;

  /// The position among all outputs of the first one with this name.
  int output_position(std::string_view name, const NodeDef& node) const;
};

using Rules = std::vector<Rule>;

Rules activation_rules();
Rules arithmetic_rules();
Rules array_layout_rules();
Rules call_rules();
Rules collective_rules();
Rules complex_rules();
Rules convolution_rules();
Rules decoding_rules();
Rules detection_rules();
Rules diagonal_rules();
Rules example_rules();
Rules fourier_rules();
Rules generator_rules();
Rules gradient_shape_rules();
Rules image_rules();
Rules indexing_rules();
Rules list_rules();
Rules loss_rules();
Rules message_rules();
Rules normalization_rules();
Rules optimizer_rules();
Rules pooling_rules();
Rules product_rules();
Rules ragged_rules();
Rules random_rules();
Rules reduction_rules();
Rules resize_rules();
Rules segment_rules();
Rules selection_rules();
Rules slicing_rules();
Rules sparse_cross_rules();
Rules sparse_rules();
Rules state_rules();
Rules string_rules();
Rules table_rules();
Rules tensor_array_rules();
Rules transcendental_rules();
Rules unicode_rules();
Rules variable_rules();
Rules warp_rules();

/// Null if Braze has none for this op.
const Rule* find_rule(std::string_view op);

/// Builds an op that also has a form for complex numbers, on real ones.
Data apply_real_rule(const TfNode& node);

/// All that can be imported, in order.
Names supported_ops();

}  // namespace brz::tf
