// Activation functions.
#include "formulas/formulas.h"
#include "formulas/numbers/elementary.h"
#include "importers/common/elementwise.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Activation = Value (*)(const OnnxNode& node, Value x);

/// Computes 16-bit floats in f32, so that the result is rounded once.
template <Activation activation>
Value widened(const OnnxNode& node) {
  const Value x = node.input(0);
  return cast(activation(node, widen(x)), x.dtype());
}

template <Activation activation>
Value gated(const OnnxNode& node) {
  const Value gate = node.input(0);
  const Value values = with_shape(node.input(1), gate.shape());
  return cast(activation(node, widen(gate)) * widen(values), gate.dtype());
}

Value leaky_unit(const OnnxNode& node, Value x) { return leaky_relu(x, node.real("alpha", 0.01F)); }

Value parametric_relu(const OnnxNode& node) {
  const Value x = node.input(0);
  Value slope = node.input(1);
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1) slope = along_axis(slope, 1, x.rank());
  return leaky_relu(x, slope);
}

Value thresholded_relu(const OnnxNode& node, Value x) {
  return select(x > node.real("alpha", 1), x, 0);
}

Value exponential_unit(const OnnxNode& node, Value x) { return elu(x, node.real("alpha", 1)); }

Value selu(const OnnxNode& node, Value x) {
  const float alpha = node.real("alpha", node.opset() < 6 ? 1.6732F : 1.67326319F);
  const float gamma = node.real("gamma", node.opset() < 6 ? 1.0507F : 1.05070102F);
  return elu(x, alpha) * gamma;
}

Value celu(const OnnxNode& node, Value x) {
  const float alpha = node.real("alpha", 1);
  return select(x < 0, expm1(x / alpha) * alpha, x);
}

Value hard_sigmoid(const OnnxNode& node, Value x) {
  return clamp(x * node.real("alpha", 0.2F) + node.real("beta", 0.5F), 0, 1);
}

Value hard_swish(const OnnxNode& /*node*/, Value x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }

Value swish(const OnnxNode& node, Value x) {
  const float alpha = node.real("alpha", 1);
  return x * logistic(alpha == 1 ? x : x * alpha);
}

Value mish(const OnnxNode& /*node*/, Value x) { return x * tanh(softplus(x)); }

Value gelu(const OnnxNode& node, Value x) {
  return brz::gelu(x, node.choice("approximate", {"none", "tanh"}) == "tanh");
}

Value shrink(const OnnxNode& node) {
  const DType dtype = node.input(0).dtype();
  const Value x = is_float(dtype) ? widen(node.input(0)) : cast(node.input(0), DType::f64);
  const float bias = node.real("bias", 0);
  const float lambda = node.real("lambd", 0.5F);
  if (is_integer(dtype) && is_small_whole_number(bias)) {
    // No f64 holds every 64-bit integer.
    const Value exact = node.input(0);
    const Value shift = size_as(node.graph(), static_cast<int64_t>(bias), dtype);
    return select(x < -lambda, exact + shift, select(x > lambda, exact - shift, 0));
  }
  return cast(select(x < -lambda, x + bias, select(x > lambda, x - bias, 0)), dtype);
}

Value hardmax(Value x, int64_t axis) {
  return cast(equal(index_along(x, axis), unsqueeze(arg_reduce(x, Op::max, axis), {axis})),
              x.dtype());
}

/// Before opset 13 these ops took all axes from `axis` on as one.
template <Value (*function)(Value, int64_t)>
Value over_axis(const OnnxNode& node) {
  const Value x = node.input(0);
  if (node.opset() >= 13) return function(x, node.axis(-1, x.rank()));
  const int64_t axis = node.axis(x.rank() == 1 ? 0 : 1, x.rank());
  const Shape rows = sub_shape(x.shape(), 0, axis);
  const Size length = element_count(sub_shape(x.shape(), axis, x.rank()));
  return reshape(function(reshape(x, joined(rows, {length})), axis), x.shape());
}

}  // namespace

Rules activation_rules() {
  return {
      {"Celu", widened<celu>},
      {"Elu", widened<exponential_unit>},
      {"GeGLU", gated<gelu>},
      {"Gelu", widened<gelu>},
      {"HardSigmoid", widened<hard_sigmoid>},
      {"HardSwish", widened<hard_swish>},
      {"Hardmax", over_axis<hardmax>},
      {"LeakyRelu", widened<leaky_unit>},
      {"LogSoftmax", over_axis<log_softmax>},
      {"Mish", widened<mish>},
      {"PRelu", parametric_relu},
      {"Relu", [](const OnnxNode& node) { return maximum(node.input(0), 0); }},
      {"Selu", widened<selu>},
      {"Shrink", shrink},
      {"Softmax", over_axis<softmax>},
      {"Softplus", of_one<softplus>},
      {"Softsign", of_one<softsign>},
      {"SwiGLU", gated<swish>},
      {"Swish", widened<swish>},
      {"ThresholdedRelu", widened<thresholded_relu>},
  };
}

}  // namespace brz::onnx
