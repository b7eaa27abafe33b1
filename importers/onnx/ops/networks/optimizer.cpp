// The optimizers of the domain ai.onnx.preview.training.
#include <functional>

#include "formulas/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// One tensor to optimize, with the rate and the step's number in its element type.
struct Variable {
  Value rate;
  Value step;
  Value weights;
  Value gradient;  // with that of the norm's penalty
  Values states;
};

/// The inputs are the rate, the step, and then all weights, all gradients and all states of each
/// kind. `update` gives the new weights and states, which the outputs group likewise.
Values update_each(const OnnxNode& node, int64_t state_count,
                   const std::function<Values(const Variable&)>& update) {
  const int64_t group_count = 2 + state_count;
  const int64_t count = (node.input_count() - 2) / group_count;
  if (count < 1 || node.input_count() != 2 + (count * group_count)) {
    fail_invalid("it has {} inputs, but needs 2 and then {} for each tensor", node.input_count(),
                 group_count);
  }
  Values outputs(count * (1 + state_count));
  for (int64_t i = 0; i < count; ++i) {
    const auto member = [&](int64_t group) { return node.input(2 + (group * count) + i); };
    const Value weights = member(0);
    Variable variable{cast(node.scalar_input(0), weights.dtype()),
                      cast(node.scalar_input(1), weights.dtype()), weights,
                      weights * node.real("norm_coefficient", 0) + member(1)};
    for (int64_t group = 2; group < group_count; ++group) variable.states.push_back(member(group));
    const Values updated = update(variable);
    for (int64_t group = 0; group <= state_count; ++group)
      outputs[(group * count) + i] = updated[group];
  }
  return outputs;
}

Values adagrad(const OnnxNode& node) {
  return update_each(node, 1, [&](const Variable& v) -> Values {
    const Value rate = v.rate / (1 + v.step * node.real("decay_factor", 0));
    const Value squares = v.states[0] + square(v.gradient);
    return {v.weights - rate * v.gradient / (sqrt(squares) + node.real("epsilon", 1e-6F)), squares};
  });
}

Values adam(const OnnxNode& node) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  return update_each(node, 2, [&](const Variable& v) -> Values {
    const Value first = v.states[0] * alpha + v.gradient * (1 - alpha);
    const Value second = v.states[1] * beta + square(v.gradient) * (1 - beta);
    const Value correction =
        sqrt(1 - apply(Op::pow, beta, v.step)) / (1 - apply(Op::pow, alpha, v.step));
    const Value rate = v.rate * select(v.step > 0, correction, 1);
    const Value moved = v.weights - rate * first / (sqrt(second) + node.real("epsilon", 1e-6F));
    return {moved * (1 - node.real("norm_coefficient_post", 0)), first, second};
  });
}

Values momentum(const OnnxNode& node) {
  const float alpha = node.real("alpha");
  const bool looks_ahead = node.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return update_each(node, 1, [&](const Variable& v) -> Values {
    const Value push = select(v.step > 0, v.gradient * node.real("beta"), v.gradient);
    const Value velocity = v.states[0] * alpha + push;
    return {v.weights - v.rate * (looks_ahead ? v.gradient + velocity * alpha : velocity),
            velocity};
  });
}

}  // namespace

Rules optimizer_rules() {
  return {
      {"ai.onnx.preview.training.Adagrad", adagrad},
      {"ai.onnx.preview.training.Adam", adam},
      {"ai.onnx.preview.training.Momentum", momentum},
  };
}

}  // namespace brz::onnx
