// What follows a layer's product: its bias, its activation function and simulated quantization.
#include "formulas/numbers/elementary.h"
#include "importers/common/elementwise.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

int64_t channel_axis(const TfNode& node) {
  const int64_t rank = node.input_of_min_rank(0, 2).rank();
  return node.choice("data_format", {"NHWC", "NCHW"}) == "NHWC" ? rank - 1 : 1;
}

Value add_bias(const TfNode& node) {
  const int64_t axis = channel_axis(node);
  const Value x = node.input(0);
  return x + along_axis(with_shape(node.input(1), {x.dim(axis)}), axis, x.rank());
}

Value bias_gradient(const TfNode& node) {
  const Value dy = node.input(0);
  Ints axes = all_axes(dy.rank());
  std::erase(axes, channel_axis(node));
  return reduce(dy, Op::add, axes);
}

/// A product, so that a gradient that is not finite shows.
Value masked(Value dy, Value passes) { return dy * cast(passes, dy.dtype()); }

Value relu(Value x) { return maximum(x, 0); }
Value relu_gradient(Value dy, Value x) { return masked(dy, x > 0); }

Value relu6(Value x) { return clamp(x, 0, 6); }
Value relu6_gradient(Value dy, Value x) { return masked(dy, (x > 0) & (x < 6)); }

Value leaky_unit(const TfNode& node) {
  const Value x = node.input(0);
  return cast(leaky_relu(widen(x), node.real("alpha", 0.2F)), x.dtype());
}

Value leaky_unit_gradient(const TfNode& node) {
  const Value dy = widen(node.input(0));
  const Value is_positive = with_shape(node.input(1), dy.shape()) > 0;
  return cast(select(is_positive, dy, dy * node.real("alpha", 0.2F)), node.input(0).dtype());
}

constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Value plain_elu(Value x) { return elu(x, 1); }
Value elu_gradient(Value dy, Value y) { return select(y < 0, dy * (y + 1), dy); }

Value selu(Value x) { return elu(x, kSeluAlpha) * kSeluScale; }
Value selu_gradient(Value dy, Value y) {
  return dy * select(y >= 0, kSeluScale, y + kSeluAlpha * kSeluScale);
}

Value softplus_gradient(Value dy, Value x) { return dy * logistic(x); }
Value softsign_gradient(Value dy, Value x) { return dy / square(1 + abs(x)); }
Value sigmoid_gradient(Value y, Value dy) { return dy * y * (1 - y); }
Value tanh_gradient(Value y, Value dy) { return dy * (1 - square(y)); }

template <Value (*function)(Value, int64_t)>
Value over_last_axis(const TfNode& node) {
  return function(node.input_of_min_rank(0, 1), -1);
}

/// Evenly spaced levels, moved so that 0 is one of them.
struct Levels {
  Value is_unset;  // whether the range was given as 0 to 0
  Value lowest;
  Value highest;
  Value step;
  Value steps_per_unit;
};

enum class Range : uint8_t { in_attributes, in_scalars, per_channel };

/// The inputs after `input` may hold the ends of its range.
Levels levels_for(const TfNode& node, int64_t input, Range range) {
  const int64_t bits = node.integer("num_bits", 8);
  if (bits < 2 || bits > 16) fail_invalid("num_bits is {}, but must be from 2 to 16", bits);
  const auto end = [&](int64_t index, std::string_view name, float fallback) {
    if (range == Range::in_scalars) return node.scalar_input(index);
    if (range == Range::in_attributes) {
      return scalar(node.graph(), DType::f32, node.real(name, fallback));
    }
    return with_shape(node.input(index), {node.input_of_min_rank(input, 1).dim(-1)});
  };
  const Value low = end(input + 1, "min", -6);
  const Value high = end(input + 2, "max", 6);
  const int first = node.flag("narrow_range") ? 1 : 0;
  const int last = (1 << bits) - 1;
  const Value step = (high - low) / (last - first);
  const Value zero = floor(clamp(first - low / step, first, last) + 0.5);
  return {equal(low, 0) & equal(high, 0), (first - zero) * step, (last - zero) * step, step,
          (last - first) / (high - low)};
}

template <Range range>
Value fake_quantize(const TfNode& node) {
  const Levels levels = levels_for(node, 0, range);
  const Value above = clamp(node.input(0), levels.lowest, levels.highest) - levels.lowest;
  // TensorFlow's kernels differ in this, and it decides which way a tie goes.
  const Value steps =
      range == Range::in_scalars ? above / levels.step : above * levels.steps_per_unit;
  const Value zero = floor(0.5 - levels.lowest * levels.steps_per_unit);
  return select(levels.is_unset, 0, floor(steps - zero + 0.5) * levels.step);
}

template <Range range>
Values fake_quantize_gradients(const TfNode& node) {
  const Levels levels = levels_for(node, 1, range);
  const Value x = node.input(1);
  const Value dy = with_shape(node.input(0), x.shape());
  const Value dx = masked(dy, levels.is_unset | ((x >= levels.lowest) & (x <= levels.highest)));
  if (range == Range::in_attributes) return {dx};
  const Ints axes = all_axes(x.rank() - levels.lowest.rank());
  const auto total = [&](Value is_beyond) { return reduce(masked(dy, is_beyond), Op::add, axes); };
  return {dx, total(x < levels.lowest), total(x > levels.highest)};
}

}  // namespace

Rules activation_rules() {
  constexpr std::string_view kGradients = "backprops_wrt_input backprop_wrt_min backprop_wrt_max";
  return {
      {"BiasAdd", add_bias},
      {"BiasAddGrad", bias_gradient},
      {"BiasAddV1", add_bias},
      {"Elu", of_one<plain_elu>},
      {"EluGrad", of_two_alike<elu_gradient>},
      {"FakeQuantWithMinMaxArgs", fake_quantize<Range::in_attributes>},
      {"FakeQuantWithMinMaxArgsGradient", fake_quantize_gradients<Range::in_attributes>},
      {"FakeQuantWithMinMaxVars", fake_quantize<Range::in_scalars>},
      {"FakeQuantWithMinMaxVarsGradient", fake_quantize_gradients<Range::in_scalars>, kGradients},
      {"FakeQuantWithMinMaxVarsPerChannel", fake_quantize<Range::per_channel>},
      {"FakeQuantWithMinMaxVarsPerChannelGradient", fake_quantize_gradients<Range::per_channel>,
       kGradients},
      {"LeakyRelu", leaky_unit},
      {"LeakyReluGrad", leaky_unit_gradient},
      {"LogSoftmax", over_last_axis<log_softmax>},
      {"Relu", of_one<relu>},
      {"Relu6", of_one<relu6>},
      {"Relu6Grad", of_two_alike<relu6_gradient>},
      {"ReluGrad", of_two_alike<relu_gradient>},
      {"Selu", of_one<selu>},
      {"SeluGrad", of_two_alike<selu_gradient>},
      {"Sigmoid", unary<Op::logistic>},
      {"SigmoidGrad", of_two_alike<sigmoid_gradient>},
      {"Softmax", over_last_axis<softmax>},
      {"Softplus", of_one<softplus>},
      {"SoftplusGrad", of_two_alike<softplus_gradient>},
      {"Softsign", of_one<softsign>},
      {"SoftsignGrad", of_two_alike<softsign_gradient>},
      {"Tanh", unary<Op::tanh>},
      {"TanhGrad", of_two_alike<tanh_gradient>},
  };
}

}  // namespace brz::tf
