// The update ops of optimizers. Their first inputs are the variable and its slots.
#include "formulas/formulas.h"
#include "importers/tensorflow/ops/variable_access.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

/// Maps the variable and its slots, and the op's other inputs in their order, to the new values.
using Formula = Values (*)(const TfNode& node, const Values& old, const Values& in);

Values gradient_descent(const TfNode& /*node*/, const Values& old, const Values& in) {
  const auto [rate, gradient] = std::tie(in[0], in[1]);
  return {old[0] - gradient * rate};
}

Values momentum(const TfNode& node, const Values& old, const Values& in) {
  const auto [rate, gradient, decay] = std::tie(in[0], in[1], in[2]);
  const Value sum = old[1] * decay + gradient;
  return {old[0] - (node.flag("use_nesterov") ? gradient + sum * decay : sum) * rate, sum};
}

Values keras_momentum(const TfNode& node, const Values& old, const Values& in) {
  const auto [rate, gradient, decay] = std::tie(in[0], in[1], in[2]);
  const Value velocity = old[1] * decay - gradient * rate;
  return {old[0] + (node.flag("use_nesterov") ? velocity * decay - gradient * rate : velocity),
          velocity};
}

Value averaged(Value average, Value sample, Value decay) {
  return average + (sample - average) * (1 - decay);
}

/// With a third slot it is AMSGrad, which divides by the largest second moment so far.
Values adam(const TfNode& node, const Values& old, const Values& in) {
  const auto [power1, power2, rate, beta1, beta2, epsilon, gradient] =
      std::tie(in[0], in[1], in[2], in[3], in[4], in[5], in[6]);
  Values next = {{}, averaged(old[1], gradient, beta1), averaged(old[2], square(gradient), beta2)};
  if (old.size() > next.size()) next.push_back(maximum(old[3], next[2]));
  const Value direction = node.flag("use_nesterov") ? averaged(next[1], gradient, beta1) : next[1];
  next[0] =
      old[0] - direction * (rate * sqrt(1 - power2) / (1 - power1)) / (sqrt(next.back()) + epsilon);
  return next;
}

Values adagrad(const TfNode& node, const Values& old, const Values& in) {
  const Value gradient = in.back();
  const Value sum = node.flag("update_slots", true) ? old[1] + square(gradient) : old[1];
  return {old[0] - gradient * in[0] / (in.size() > 2 ? sqrt(sum) + in[1] : sqrt(sum)), sum};
}

Values rms_prop(const TfNode& /*node*/, const Values& old, const Values& in) {
  const auto [rate, rho, decay, epsilon, gradient] = std::tie(in[0], in[1], in[2], in[3], in[4]);
  const Value mean_square = averaged(old[1], square(gradient), rho);
  const Value step = old[2] * decay + gradient * rate / sqrt(mean_square + epsilon);
  return {old[0] - step, mean_square, step};
}

/// `other_count` leaves out the indices of a sparse update, which follow its gradient.
/// `gradient_position` is among the other inputs.
Data apply_update(const TfNode& node, Formula formula, int64_t variable_count, int64_t other_count,
                  int64_t gradient_position) {
  const bool is_sparse = node.op().find("Sparse") != std::string_view::npos;
  const int64_t gradient = variable_count + gradient_position;
  Values whole;
  // The variable comes last, as it decides the device.
  for (int64_t i = variable_count; i-- > 0;) whole.insert(whole.begin(), read_variable(node, i));
  const Value indices = is_sparse ? node.input_of_rank(gradient + 1, 1) : Value();
  Values old;
  for (const Value variable : whole) {
    const Value same = with_shape(variable, whole.front().shape());
    old.push_back(widen(is_sparse ? pick(same, 0, indices) : same));
  }
  Values others;
  for (int64_t i = variable_count; std::ssize(others) < other_count; ++i) {
    if (is_sparse && i == gradient + 1) continue;
    others.push_back(widen(i == gradient ? with_shape(node.input(i), old.front().shape())
                                         : node.scalar_input(i)));
  }
  Values next = formula(node, old, others);
  for (int64_t i = 0; i < variable_count; ++i) {
    next[i] = cast(next[i], whole[i].dtype());
    if (is_sparse) next[i] = scatter(whole[i], next[i], {indices}, 0, false);
  }
  for (int64_t i = 0; i < variable_count; ++i) write_variable(node, i, next[i]);
  return updated_variable(node);
}

template <Formula formula, int variables, int others, int gradient>
Data update(const TfNode& node) {
  return apply_update(node, formula, variables, others, gradient);
}

}  // namespace

Rules optimizer_rules() {
  return {
      {"ApplyAdagrad", update<adagrad, 2, 2, 1>},
      {"ApplyAdam", update<adam, 3, 7, 6>},
      {"ApplyGradientDescent", update<gradient_descent, 1, 2, 1>},
      {"ApplyMomentum", update<momentum, 2, 3, 1>},
      {"ApplyRMSProp", update<rms_prop, 3, 5, 4>},
      {"ResourceApplyAdagrad", update<adagrad, 2, 2, 1>},
      {"ResourceApplyAdagradV2", update<adagrad, 2, 3, 2>},
      {"ResourceApplyAdam", update<adam, 3, 7, 6>},
      {"ResourceApplyAdamWithAmsgrad", update<adam, 4, 7, 6>},
      {"ResourceApplyGradientDescent", update<gradient_descent, 1, 2, 1>},
      {"ResourceApplyKerasMomentum", update<keras_momentum, 2, 3, 1>},
      {"ResourceApplyMomentum", update<momentum, 2, 3, 1>},
      {"ResourceApplyRMSProp", update<rms_prop, 3, 5, 4>},
      {"ResourceSparseApplyAdagrad", update<adagrad, 2, 2, 1>},
      {"ResourceSparseApplyKerasMomentum", update<keras_momentum, 2, 3, 1>},
      {"ResourceSparseApplyMomentum", update<momentum, 2, 3, 1>},
  };
}

}  // namespace brz::tf
