// Scaled dot-product attention, and its gradients.
#include "formulas/attention.h"

#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Attending attending(const AtenNode& node) {
  if (node.known_real("dropout_p") != 0) fail_unsupported("Braze lacks its form with dropout");
  Attending how;
  if (node.has("scale")) how.scale = static_cast<float>(node.real("scale"));
  if (node.flag("is_causal")) how.window.keys_after = 0;
  return how;
}

Value bias_of(const AtenNode& node) {
  const Value bias = node.input(node.has("attn_bias") ? "attn_bias" : "attn_mask");
  return bias ? cast(bias, node.working_dtype()) : bias;
}

Value scale_of(const AtenNode& node) {
  return score_scale(node.graph(), attending(node).scale, node.working_dtype(),
                     node.input("query").dim(3));
}

Value scores_of(const AtenNode& node) {
  const Value queries = node.operand("query");
  const Value keys = node.operand("key");
  Value bias = bias_of(node);
  if (const Value near =
          attending(node).window.holds(size_value(node.graph(), 0), queries.dim(2), keys.dim(2)))
    bias = hiding(near, bias, queries.dtype());
  const Value scores = grouped_product(queries, move_axis(keys, 3, 2)) * scale_of(node);
  return bias ? scores + bias : scores;
}

Values attention(const AtenNode& node) {
  Values results = attend(node.input("query"), node.input("key"), node.input("value"),
                          bias_of(node), attending(node));
  if (node.wants(1) && node.op().ends_with("for_cpu")) {
    const Value sums = log_sum_exp(scores_of(node), {3}, false);
    results.push_back(select(equal(sums, -kInfinity), 0, sums));
  }
  return results;
}

/// The weights are made again, so the forward pass keeps nothing of the length squared.
Values attention_gradients(const AtenNode& node) {
  const Value keys = node.operand("key");
  // The heads that share their keys count as one, with more rows.
  const auto by_keys = [&](Value x) {
    return reshape(x,
                   {x.dim(0), keys.dim(1), floor_div(x.dim(1), keys.dim(1)) * x.dim(2), x.dim(3)});
  };
  const auto summed_over_rows = [&](Value a, Value b) {
    return matmul(move_axis(by_keys(a), 3, 2), by_keys(b));
  };
  const Value gradient = node.operand("grad_out");
  const Value weights = masked_softmax(scores_of(node));
  const Value of_weights = grouped_product(gradient, move_axis(node.operand("value"), 3, 2));
  const Value of_scores =
      weights * (of_weights - reduce(gradient * node.operand("out"), Op::add, {3}, true)) *
      scale_of(node);
  return {grouped_product(of_scores, keys), summed_over_rows(of_scores, node.operand("query")),
          summed_over_rows(weights, gradient)};
}

}  // namespace

Rules attention_rules() {
  return {
      {"braze.attention_backward", attention_gradients},
      {"_scaled_dot_product_cudnn_attention _scaled_dot_product_efficient_attention "
       "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_for_cpu",
       attention},
  };
}

}  // namespace brz::aten
