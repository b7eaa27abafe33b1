// MoE and QMoE of com.microsoft.
#include "formulas/experts.h"

#include <array>

#include "formulas/formulas.h"
#include "formulas/numbers/blocks.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// One of the three layers of all experts.
struct Layer {
  Value weights;  // f32[experts, outputs, inputs]; null if there is no such layer
  Value bias;     // [experts, outputs], or null
  bool rounds_rows = false;

  Value apply(Value x, const Size& expert) const {
    const Value matrix = move_axis(take(weights, 0, expert), 0, 1);
    x = with_shape(x, {x.dim(0), matrix.dim(0)});
    const Value y = dot(rounds_rows ? rounded_to_bytes(x) : x, matrix);
    return bias ? y + widen(take(with_shape(bias, outer_shape(weights)), 0, expert)) : y;
  }
};

using Layers = std::array<Layer, 3>;

Value optional_input(const OnnxNode& node, int64_t index) {
  return node.has_input(index) ? node.input(index) : Value();
}

Value activated(const OnnxNode& node, Value x) {
  const std::string_view kind =
      node.choice("activation_type", {"relu", "gelu", "silu", "identity", "relu2", "geglu"});
  if (kind == "gelu" || kind == "geglu") {
    constexpr double kRootOfTwoOverPi = 0.7978845608028654;
    return 0.5 * x * (1 + tanh(kRootOfTwoOverPi * (x + 0.044715 * x * x * x)));
  }
  if (kind == "silu") return x * logistic(x);
  if (kind == "identity") return x;
  return kind == "relu" ? maximum(x, 0) : square(maximum(x, 0));
}

Value swiglu(const OnnxNode& node, Value gate, Value linear) {
  const float limit = node.real("swiglu_limit", static_cast<float>(kInfinity));
  const bool limits_late = node.flag("swiglu_limit_after_activation");
  if (!limits_late) gate = minimum(gate, limit);
  gate = gate * logistic(gate * node.real("activation_alpha", 1));
  if (limits_late) gate = minimum(gate, limit);
  return gate * (clamp(linear, -limit, limit) + node.real("activation_beta", 0));
}

Value hidden_rows(const OnnxNode& node, const Layers& layers, Value x, const Size& expert) {
  Value gate = layers[0].apply(x, expert);
  Value linear = layers[2].weights ? layers[2].apply(x, expert) : Value();
  const std::string_view kind = node.text("activation_type", "relu");
  if (!linear && kind.ends_with("glu")) {
    const bool is_interleaved = node.integer("swiglu_fusion", 0) != 2;
    const Size half = floor_div(gate.dim(1), 2);
    linear = slice_axis(gate, 1, is_interleaved ? 1 : half, half, is_interleaved ? 2 : 1);
    gate = slice_axis(gate, 1, 0, half, is_interleaved ? 2 : 1);
  }
  if (kind == "swiglu") return swiglu(node, gate, linear);
  return linear ? activated(node, gate) * linear : activated(node, gate);
}

/// Without `given_shares`, an expert's share is the softmax of its score.
Value mixture(const OnnxNode& node, const Layers& layers, Value given_shares, bool normalizes) {
  if (node.flag("use_sparse_mixer")) fail_unsupported("'use_sparse_mixer' is not supported");
  const Value input = node.input_of_min_rank(0, 2);
  const Value x = reshape(widen(input), {element_count(outer_shape(input)), input.dim(-1)});
  const Shape routing = {x.dim(0), layers[0].weights.dim(0)};
  const Value scores = widen(with_shape(node.input(1), routing));
  const int64_t count = node.integer("k", 1);
  if (count < 1 || provably_lt(routing[1], count))
    fail_invalid("it cannot choose {} of {} experts", count, routing[1]);
  const Value chosen = among_highest(scores, count);
  Value shares = select(
      chosen, given_shares ? widen(with_shape(given_shares, routing)) : softmax(scores, 1), 0);
  if (normalizes) shares = shares / reduce(shares, Op::add, {1}, true);
  const Value y = mix_experts(x, chosen, shares, [&](Value rows, const Size& expert) {
    return layers[1].apply(hidden_rows(node, layers, rows, expert), expert);
  });
  return cast(reshape(y, input.shape()), input.dtype());
}

Value float_mixture(const OnnxNode& node) {
  Layers layers;
  for (int64_t i = 0; i < 3; ++i) {
    const int64_t index = 2 + (2 * i);
    if (i < 2 || node.has_input(index))
      layers[i] = {widen(node.input_of_rank(index, 3)), optional_input(node, index + 1)};
  }
  return mixture(node, layers, {}, node.flag("normalize_routing_weights"));
}

Layer quantized_layer(const OnnxNode& node, int64_t layer) {
  constexpr int64_t kFirstZeroPoints = 11;
  const int64_t index = 2 + (3 * layer);
  const int64_t bits = node.integer(fmt::format("fc{}_expert_weight_bits", layer + 1),
                                    node.integer("expert_weight_bits", 4));
  const Value bytes = node.input_of_rank(index, 3);
  if (bytes.dtype() != DType::u8 || bits < 2 || bits > 8)
    fail_invalid("{} is {}, which holds no codes of {} bits", node.input_role(index), bytes.type(),
                 bits);
  const Size depth = floor_div(bytes.dim(2) * 8, bits);
  const Value scales = node.input_of_min_rank(index + 1, 2);
  const auto spread = [&](Value parameter) {
    parameter = with_shape(cast(parameter, DType::f32), scales.shape());
    if (scales.rank() == 2) return unsqueeze(parameter, {2});
    const Size block =
        node.flag("block_size") ? node.integer("block_size") : ceil_div(depth, scales.dim(2));
    if (!block.is_constant() || block.constant() < 1)
      fail_invalid("its blocks cannot hold {} codes", block);
    return over_blocks(parameter, 2, block.constant(), depth);
  };
  Operand zero = 1 << (bits - 1);
  if (node.has_input(kFirstZeroPoints + layer))
    zero = spread(unpacked_codes(node.input(kFirstZeroPoints + layer), bits, scales.dim(-1)));
  return {
      (cast(unpacked_codes(bytes, bits, depth), DType::f32) - zero) * spread(scales),
      optional_input(node, index + 2),
      gains_by_rounding(node.integer("accuracy_level", 0), bits) && mod(depth, kRoundedGroup) == 0};
}

Value quantized_mixture(const OnnxNode& node) {
  if (const std::string_view type = node.text("quant_type", "int"); type != "int")
    fail_unsupported("experts of the type '{}' are not supported\n  export them as 'int'", type);
  if (node.integer("weights_prepacked", 0) > 0) {
    fail_unsupported(
        "its weights are laid out for one GPU's kernels\n  export them without "
        "'weights_prepacked'");
  }
  constexpr int64_t kThirdLayer = 8;
  constexpr int64_t kShares = 14;
  const Layers layers = {quantized_layer(node, 0), quantized_layer(node, 1),
                         node.has_input(kThirdLayer) ? quantized_layer(node, 2) : Layer()};
  // ONNX Runtime takes this op's softmax over the chosen experts alone.
  return mixture(node, layers, optional_input(node, kShares),
                 !node.has_input(kShares) || node.flag("normalize_routing_weights"));
}

}  // namespace

Rules expert_rules() {
  return {{"com.microsoft.MoE", float_mixture}, {"com.microsoft.QMoE", quantized_mixture}};
}

}  // namespace brz::onnx
