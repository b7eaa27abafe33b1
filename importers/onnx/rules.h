// The table of import rules. Each file of ops/ holds the rules of one family of ops.
#pragma once

#include <string_view>
#include <vector>

#include "importers/onnx/node.h"

namespace brz::onnx {

inline constexpr int64_t kNewestOpset = 29;

/// Builds the outputs of one op, whose name starts with its domain unless that is the default one.
/// It may give more than the node has, and null values for those that the node leaves out.
struct Rule {
  std::string_view op_type;
  RuleFunction<OnnxNode, Structures> function;
};

using Rules = std::vector<Rule>;

Rules activation_rules();
Rules arithmetic_rules();
Rules attention_rules();
Rules block_weight_rules();
Rules control_flow_rules();
Rules convolution_rules();
Rules decoding_rules();
Rules expert_rules();
Rules feature_rules();
Rules fused_rules();
Rules generator_rules();
Rules indexing_rules();
Rules linear_model_rules();
Rules loss_rules();
Rules map_rules();
Rules microsoft_attention_rules();
Rules microsoft_quantization_rules();
Rules normalization_rules();
Rules optimizer_rules();
Rules packed_rules();
Rules pooling_rules();
Rules product_rules();
Rules quantization_rules();
Rules random_rules();
Rules recurrent_rules();
Rules reduction_rules();
Rules resize_rules();
Rules sampling_rules();
Rules selection_rules();
Rules sequence_rules();
Rules shape_rules();
Rules slicing_rules();
Rules spectrum_rules();
Rules text_rules();
Rules transcendental_rules();
Rules tree_rules();

/// Null if Braze has none for this node.
const Rule* find_rule(const NodeProto& node);

/// The ops that have a rule, in order.
Names supported_ops();

/// The model's own function that the node calls, or null.
const FunctionProto* find_function(const ModelProto& model, const NodeProto& node);

/// Throws one error that lists all of `nodes` that have no rule, and those inside them.
void require_rules(const ModelProto& model, const std::vector<const NodeProto*>& nodes);

/// 0 if the domain is not listed.
int64_t opset_version(const Opsets& opsets, std::string_view domain);

}  // namespace brz::onnx
