// The ops of com.microsoft that stand for a few standard ones in a row. Each rounds 16-bit floats
// once.
#include "formulas/formulas.h"
#include "formulas/norms.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// The input, widened; null if it is left out.
Value wide_input(const OnnxNode& node, int64_t index) {
  return node.has_input(index) ? widen(node.input(index)) : Value();
}
Value plus_input(const OnnxNode& node, Value x, int64_t index) {
  return node.has_input(index) ? x + broadcast_to(wide_input(node, index), x.shape()) : x;
}
Value narrowed(const OnnxNode& node, Value y) { return cast(y, node.input(0).dtype()); }

/// `numbers` are the activation's own attributes, or for Clip its bounds.
Value activated(const OnnxNode& node, Value x, const std::vector<float>& numbers) {
  const std::string_view name = node.text("activation", "");
  if (name.empty()) return x;
  if (name == "Clip" || name == "ScaledTanh" || name == "ParametricSoftplus") {
    if (numbers.size() < 2) fail_invalid("its activation {} needs two parameters", name);
    if (name == "Clip") return clamp(x, numbers[0], numbers[1]);
    return node.apply_as(name == "ScaledTanh" ? "Tanh" : "Softplus", {x * numbers[1]})[0] *
           numbers[0];
  }
  node.choice("activation", {"Relu", "Tanh", "Sigmoid", "LeakyRelu", "HardSigmoid", "HardSwish",
                             "Elu", "Selu", "Softplus", "Softsign", "ThresholdedRelu"});
  std::vector<AttributeProto> attributes;
  if (!numbers.empty()) attributes.push_back({.name = "alpha", .floats = {numbers[0]}});
  if (numbers.size() > 1)
    attributes.push_back({.name = name == "Selu" ? "gamma" : "beta", .floats = {numbers[1]}});
  return node.apply_as(name, {x}, std::move(attributes))[0];
}

Value convolved(const OnnxNode& node, Value x, Value weights) {
  return node.apply_as("Conv", {widen(x), widen(weights), wide_input(node, 2)})[0];
}

Value fused_conv(const OnnxNode& node) {
  const Value y = plus_input(node, convolved(node, node.input(0), node.input(1)), 3);
  const bool has_numbers = node.has("activation_params");
  return narrowed(
      node,
      activated(node, y, has_numbers ? node.reals("activation_params") : std::vector<float>()));
}

Value channels_last_conv(const OnnxNode& node) {
  const auto planes = [&](int64_t index) {
    return move_axis(node.input_of_min_rank(index, 3), -1, 1);
  };
  return narrowed(node, move_axis(convolved(node, planes(0), planes(1)), 1, -1));
}

Value fused_gemm(const OnnxNode& node) {
  const Value y =
      node.apply_as("Gemm", {wide_input(node, 0), wide_input(node, 1), wide_input(node, 2)})[0];
  const std::string_view name = node.text("activation", "");
  // An activation that lacks its first number has that op's default for it.
  std::vector<float> numbers;
  const char* second = name == "Selu" ? "activation_gamma" : "activation_beta";
  if (node.has("activation_alpha") || node.has(second))
    numbers.push_back(node.real("activation_alpha", name == "Selu" ? 1.67326319F : 0.2F));
  if (node.has(second)) numbers.push_back(node.real(second));
  return narrowed(node, activated(node, y, numbers));
}

Value fused_matmul(const OnnxNode& node) {
  const auto operand = [&](int64_t index, const char* batch_flag, const char* flag) {
    Value x = widen(node.input_of_min_rank(index, node.flag(batch_flag) ? 3 : 1));
    if (node.flag(batch_flag)) x = move_axis(x, 0, -2);
    return node.flag(flag) && x.rank() > 1 ? move_axis(x, -1, -2) : x;
  };
  const Value left = operand(0, "transBatchA", "transA");
  const Value y = matmul(left, operand(1, "transBatchB", "transB"));
  return narrowed(node, node.real("alpha", 1) == 1 ? y : y * node.real("alpha"));
}

Value exact_gelu(const OnnxNode& node, Value x) { return node.apply_as("Gelu", {x})[0]; }
Value tanh_gelu(const OnnxNode& node, Value x) {
  return node.apply_as("Gelu", {x},
                       std::vector{AttributeProto{.name = "approximate", .strings = {"tanh"}}})[0];
}

template <Value (*activation)(const OnnxNode&, Value)>
Value after_bias(const OnnxNode& node) {
  return narrowed(node, activation(node, plus_input(node, widen(node.input(0)), 1)));
}

Value quick_gelu(const OnnxNode& node) {
  return node.apply_as(
      "Swish", {node.input(0)},
      std::vector{AttributeProto{.name = "alpha", .floats = {node.real("alpha", 1.702F)}}})[0];
}

Value product_and_gelu(const OnnxNode& node) {
  const Value left = widen(node.input(0));
  return narrowed(node, tanh_gelu(node, plus_input(node, matmul(left, widen(node.input(1))), 2)));
}

Value split_gelu(const OnnxNode& node) {
  const Value x = plus_input(node, widen(node.input_of_min_rank(0, 1)), 1);
  const Size half = floor_div(x.dim(-1), 2);
  const Values parts = cut_into(x, x.rank() - 1, {half, half});
  return narrowed(node, parts[0] * exact_gelu(node, parts[1]));
}

Value add_bias_and_skip(const OnnxNode& node) {
  return narrowed(node, plus_input(node, plus_input(node, widen(node.input(0)), 1), 2));
}

Value inverse_root_mean_square(Value x, int64_t axis, float epsilon) {
  return 1 / sqrt(mean(square(x), axes_between(axis, x.rank())) + epsilon);
}

Values simplified_norm(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis(-1, x.rank());
  const float epsilon = node.real("epsilon", 1e-5F);
  Values results = {rms_norm(x, node.input(1), axis, epsilon)};
  if (node.has_output(1))
    results.push_back(cast(inverse_root_mean_square(widen(x), axis, epsilon),
                           node.dtype("stash_type", DType::f32)));
  return results;
}

constexpr float kTinyEpsilon = 1e-12F;

/// The bias comes first, so that it can go with the product that made the input.
Value skip_sum(const OnnxNode& node, int64_t bias) {
  return plus_input(node, plus_input(node, widen(node.input_of_min_rank(0, 2)), bias), 1);
}

Values skip_layer_norm(const OnnxNode& node) {
  const Value sum = skip_sum(node, 4);
  std::optional<DType> statistics;
  if (node.has_output(1) || node.has_output(2)) statistics = DType::f32;
  Values results = layer_norm(sum, widen(node.input(2)), wide_input(node, 3), sum.rank() - 1,
                              node.real("epsilon", kTinyEpsilon), statistics);
  results.front() = narrowed(node, results.front());
  results.resize(3);
  results.push_back(narrowed(node, sum));
  return results;
}

Values skip_simplified_norm(const OnnxNode& node) {
  const Value sum = skip_sum(node, 3);
  const float epsilon = node.real("epsilon", kTinyEpsilon);
  const Value inverse = cast(inverse_root_mean_square(sum, sum.rank() - 1, epsilon), DType::f32);
  return {narrowed(node, rms_norm(sum, widen(node.input(2)), sum.rank() - 1, epsilon)),
          full(node.graph(), inverse.type(), 0), inverse, narrowed(node, sum)};
}

/// `rows` gives the rows of the table that is that input, or with no ids the whole of it.
Values embed_and_normalize(const OnnxNode& node, Value positions, DType dtype,
                           const std::function<Value(int64_t, Value)>& rows) {
  const Value words = node.input_of_rank(0, 2);
  Value sum = rows(2, words);
  sum = sum + rows(3, broadcast_to(positions ? positions : count_to(node.graph(), words.dim(1)),
                                   words.shape()));
  if (node.has_input(1)) sum = sum + rows(4, with_shape(node.input(1), words.shape()));
  const Value scale = rows(5, {});
  const Value y = layer_norm(sum, scale, rows(6, {}), 2, node.real("epsilon", kTinyEpsilon))[0];
  const Value lengths =
      node.has_input(7)
          ? reduce(cast(equal(with_shape(node.input(7), words.shape()), 1), DType::i32), Op::add,
                   {1})
          : full(node.graph(), {DType::i32, {words.dim(0)}}, 0);
  return {cast(y, dtype), lengths, cast(sum, dtype)};
}

Values embedding_norm(const OnnxNode& node) {
  const auto rows = [&](int64_t index, Value ids) {
    return widen(ids ? gather(node.input_of_rank(index, 2), {ids}, 0, false) : node.input(index));
  };
  return embed_and_normalize(node, node.has_input(8) ? node.input(8) : Value(),
                             node.input(2).dtype(), rows);
}

Values quantized_embedding_norm(const OnnxNode& node) {
  const auto rows = [&](int64_t index, Value ids) {
    const Value bytes =
        ids ? gather(node.input_of_rank(index, 2), {ids}, 0, false) : node.input(index);
    return (cast(bytes, DType::f32) - cast(node.scalar_input(index + 11), DType::f32)) *
           node.scalar_input(index + 6);
  };
  return embed_and_normalize(node, {}, DType::f32, rows);
}

Value normalize_groups(const OnnxNode& node, Value x) {
  const bool is_channels_last = node.flag("channels_last", true);
  Value y = group_norm(is_channels_last ? move_axis(x, -1, 1) : x, widen(node.input_of_rank(1, 1)),
                       widen(node.input_of_rank(2, 1)), node.integer("groups"),
                       node.real("epsilon", 1e-5F));
  if (node.flag("activation")) y = y * logistic(y);
  return narrowed(node, is_channels_last ? move_axis(y, 1, -1) : y);
}

Value plain_group_norm(const OnnxNode& node) {
  return normalize_groups(node, widen(node.input_of_rank(0, 4)));
}

Values skip_group_norm(const OnnxNode& node) {
  Value sum = widen(node.input_of_rank(0, 4));
  const int64_t channels = node.flag("channels_last", true) ? 3 : 1;
  if (node.has_input(4)) sum = sum + along_axis(wide_input(node, 4), channels, 4);
  Value skip = widen(node.input(3));
  if (skip.rank() == 2) skip = move_axis(unsqueeze(skip, {1, 2}), 3, channels);
  sum = sum + broadcast_to(skip, sum.shape());
  return {normalize_groups(node, sum), narrowed(node, sum)};
}

}  // namespace

Rules fused_rules() {
  return {
      {"SimplifiedLayerNormalization", simplified_norm},
      {"com.microsoft.BiasAdd", add_bias_and_skip},
      {"com.microsoft.BiasGelu", after_bias<exact_gelu>},
      {"com.microsoft.BiasSplitGelu", split_gelu},
      {"com.microsoft.EmbedLayerNormalization", embedding_norm},
      {"com.microsoft.FastGelu", after_bias<tanh_gelu>},
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_matmul},
      {"com.microsoft.Gelu", after_bias<exact_gelu>},
      {"com.microsoft.GemmFastGelu", product_and_gelu},
      {"com.microsoft.GroupNorm", plain_group_norm},
      {"com.microsoft.NhwcConv", channels_last_conv},
      {"com.microsoft.QEmbedLayerNormalization", quantized_embedding_norm},
      {"com.microsoft.QuickGelu", quick_gelu},
      {"com.microsoft.SimplifiedLayerNormalization", simplified_norm},
      {"com.microsoft.SkipGroupNorm", skip_group_norm},
      {"com.microsoft.SkipLayerNormalization", skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_simplified_norm},
      {"com.microsoft.TransposeMatMul", fused_matmul},
  };
}

}  // namespace brz::onnx
