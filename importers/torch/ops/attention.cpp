// Scaled dot-product attention, and its gradients.
#include "formulas/attention.h"

#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Attending attending(const AtenNode& node) {
  Attending how;
  if (node.has("scale")) how.scale = node.real("scale");
  if (node.flag("is_causal")) how.window.keys_after = 0;
  return how;
}

Value bias_of(const AtenNode& node) {
  const Value bias = node.input(node.has("attn_bias") ? "attn_bias" : "attn_mask");
  return bias ? cast(bias, node.working_dtype()) : bias;
}

Value scores_of(const AtenNode& node) {
  const Value queries = node.operand("query");
  const Value keys = node.operand("key");
  Value bias = bias_of(node);
  if (const Value near =
          attending(node).window.holds(size_value(node.graph(), 0), queries.dim(2), keys.dim(2)))
    bias = hiding(near, bias, queries.dtype());
  const Value scores =
      grouped_product(queries, move_axis(keys, 3, 2)) *
      score_scale(node.graph(), attending(node).scale, queries.dtype(), queries.dim(3));
  return bias ? scores + bias : scores;
}

Values attention(const AtenNode& node) {
  if (node.known_real("dropout_p") != 0) fail_unsupported("Braze lacks its form with dropout");
  Values results = attend(node.input("query"), node.input("key"), node.input("value"),
                          bias_of(node), attending(node));
  if (node.wants(1) && node.op().ends_with("for_cpu")) {
    const Value sums = log_sum_exp(scores_of(node), {3}, false);
    results.push_back(select(equal(sums, -kInfinity), 0, sums));
  }
  return results;
}

Values gradients(const AtenNode& node) {
  return attention_gradients(
      node.operand("query"), node.operand("key"), node.operand("value"), node.operand("grad_out"),
      {.scale = attending(node).scale, .bias = bias_of(node), .is_causal = node.flag("is_causal")});
}

}  // namespace

Rules attention_rules() {
  return {
      {"braze.attention_backward", gradients},
      {"_scaled_dot_product_cudnn_attention _scaled_dot_product_efficient_attention "
       "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu",
       attention},
  };
}

}  // namespace brz::aten
