#include "importers/onnx/rules.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "importers/common/missing_ops.h"
#include "importers/onnx/schedule.h"

namespace brz::onnx {
namespace {

std::unordered_map<std::string_view, Rule> collect_rules() {
  std::unordered_map<std::string_view, Rule> rules;
  for (const auto family : {
           activation_rules,
           arithmetic_rules,
           attention_rules,
           block_weight_rules,
           control_flow_rules,
           convolution_rules,
           decoding_rules,
           expert_rules,
           generator_rules,
           indexing_rules,
           loss_rules,
           normalization_rules,
           pooling_rules,
           product_rules,
           quantization_rules,
           recurrent_rules,
           reduction_rules,
           resize_rules,
           sampling_rules,
           selection_rules,
           shape_rules,
           slicing_rules,
           spectrum_rules,
           transcendental_rules,
           optimizer_rules,
           random_rules,
           sequence_rules,
           feature_rules,
           packed_rules,
           text_rules,
           tree_rules,
           fused_rules,
           linear_model_rules,
           map_rules,
           microsoft_attention_rules,
           microsoft_quantization_rules,
       }) {
    for (const Rule& rule : family()) rules.emplace(rule.op_type, rule);
  }
  return rules;
}

std::string describe_op(const ModelProto& model, const NodeProto& node) {
  const int64_t version = opset_version(model.opsets, node.domain);
  return fmt::format("{}{}{}{}", node.domain, node.domain.empty() ? "" : ".", node.op_type,
                     version == 0 ? "" : fmt::format(" (opset {})", version));
}

/// Where the ops of a domain come from, and what to do without them.
std::string_view advice_for(std::string_view domain) {
  if (domain == "com.microsoft.nchwc" || domain == "com.ms.internal.nhwc") {
    return "ONNX Runtime writes these layouts for one machine, when it saves a model that it has "
           "fully optimized; use the original, or save it with graph_optimization_level = "
           "ORT_ENABLE_EXTENDED";
  }
  if (domain == "com.microsoft") {
    return "com.microsoft ops come from ONNX Runtime's optimizer, quantizer and model builder; use "
           "the model from before that step, or switch that fusion off";
  }
  if (domain == "ai.onnx.contrib" || domain == "com.microsoft.extensions")
    return "these ops come from onnxruntime-extensions; do that pre- or post-processing outside "
           "the model";
  if (domain.starts_with("org.pytorch") || domain.starts_with("pkg.torch"))
    return "PyTorch's exporter left these ops untranslated; export with dynamo=True, or a newer "
           "opset";
  if (domain.empty() || domain.starts_with("ai.onnx"))
    return "docs/operators.md lists the standard ops that Braze has";
  return "an op of a custom domain needs its maker's runtime; export it as standard ops, or as a "
         "function in the model";
}

}  // namespace

Names supported_ops() {
  Names names;
  for (const auto& entry : collect_rules()) names.push_back(entry.first);
  std::ranges::sort(names);
  return names;
}

int64_t opset_version(const Opsets& opsets, std::string_view domain) {
  const auto found = std::ranges::find(opsets, domain, &Opsets::value_type::first);
  return found == opsets.end() ? 0 : found->second;
}

const Rule* find_rule(const NodeProto& node) {
  static const std::unordered_map<std::string_view, Rule> rules = collect_rules();
  const auto found = node.domain.empty()
                         ? rules.find(node.op_type)
                         : rules.find(fmt::format("{}.{}", node.domain, node.op_type));
  return found != rules.end() ? &found->second : nullptr;
}

const FunctionProto* find_function(const ModelProto& model, const NodeProto& node) {
  for (const FunctionProto& function : model.functions) {
    if (function.name == node.op_type && function.domain == node.domain &&
        function.overload == node.overload) {
      return &function;
    }
  }
  return nullptr;
}

void require_rules(const ModelProto& model, const std::vector<const NodeProto*>& nodes) {
  MissingOps missing;
  std::set<std::string_view> advice;
  std::vector<const NodeProto*> queue = nodes;
  std::unordered_set<const GraphProto*> seen;
  const auto enqueue = [&](const GraphProto& graph) {
    if (!seen.insert(&graph).second) return;
    const Schedule inner = schedule(graph, names_of(graph.outputs));
    queue.insert(queue.end(), inner.nodes.begin(), inner.nodes.end());
  };
  for (size_t next = 0; next < queue.size();) {
    const NodeProto& node = *queue[next++];
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) enqueue(*attribute.graph);
    }
    if (find_rule(node) != nullptr) continue;
    if (const FunctionProto* function = find_function(model, node)) {
      enqueue(function->body);
    } else {
      missing[describe_op(model, node)].push_back(node.name);
      advice.insert(advice_for(node.domain));
    }
  }
  refuse_missing_ops(missing, join(advice, "\n  "));
}

}  // namespace brz::onnx
