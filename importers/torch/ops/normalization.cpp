// Softmax, and layer, group and batch norms with their gradients.
#include "formulas/attention.h"
#include "formulas/norms.h"
#include "formulas/reductions.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

template <Value (*function)(Value, int64_t)>
Value over_axis(const AtenNode& node) {
  const Value x = cast(node.with_axis(0), node.dtype());
  return function(x, node.axis("dim", x.rank()));
}

Value safe_softmax(Value x, int64_t axis) {
  return move_axis(masked_softmax(move_axis(widen(x), axis, -1)), -1, axis);
}

/// An argument in the type of `x`, or else a tensor that is filled with a number.
Value given_or(const AtenNode& node, const char* name, Value x, const Shape& shape, double number) {
  if (node.has(name)) return reshape(cast(node.input(name), x.dtype()), shape);
  return full(node.graph(), {x.dtype(), shape}, number);
}

float epsilon_of(const AtenNode& node) { return static_cast<float>(node.real("eps")); }

int64_t first_normalized_axis(const AtenNode& node) {
  return node.input("input").rank() - std::ssize(node.sizes("normalized_shape"));
}

Values layer_normalization(const AtenNode& node) {
  const Value x = node.input(0);
  const Value scale =
      node.has("weight") ? node.input("weight") : scalar(node.graph(), x.dtype(), 1);
  return layer_norm(x, scale, node.input("bias"), first_normalized_axis(node), epsilon_of(node),
                    node.wants(1) || node.wants(2) ? std::optional(node.dtype(1)) : std::nullopt);
}

/// Of a norm's input. `gradient` is that of its `standard` values, which are not scaled yet.
Value input_gradient(Value gradient, Value standard, Value inverse, const Ints& axes) {
  return (gradient - mean(gradient, axes) - standard * mean(gradient * standard, axes)) * inverse;
}

Values layer_norm_gradients(const AtenNode& node) {
  const Value x = widen(node.input("input"));
  const int64_t first = first_normalized_axis(node);
  const Shape by_row = joined(sub_shape(x.shape(), 0, first), Shape(x.rank() - first, 1));
  const Value inverse = given_or(node, "rstd", x, by_row, 1);
  const Value standard = (x - given_or(node, "mean", x, by_row, 0)) * inverse;
  const Value gradient = widen(node.input(0));
  const Value scaled =
      node.has("weight") ? gradient * cast(node.input("weight"), x.dtype()) : gradient;
  return {input_gradient(scaled, standard, inverse, axes_between(first, x.rank())),
          reduce(gradient * standard, Op::add, all_axes(first)),
          reduce(gradient, Op::add, all_axes(first))};
}

/// `[n, groups, channels of a group, space...]`.
Value grouped(Value x, int64_t groups) {
  return reshape(x, joined({x.dim(0), groups, floor_div(x.dim(1), groups)},
                           sub_shape(x.shape(), 2, x.rank())));
}

Values group_normalization(const AtenNode& node) {
  const Value x = widen(node.input(0));
  const int64_t groups = node.integer("group");
  const Value scale = given_or(node, "weight", x, {x.dim(1)}, 1);
  const Value bias = given_or(node, "bias", x, {x.dim(1)}, 0);
  if (!node.wants(1) && !node.wants(2))
    return {group_norm(x, scale, bias, groups, epsilon_of(node))};
  const Moments found = moments(grouped(x, groups), axes_between(2, x.rank() + 1));
  const Value inverse = 1 / sqrt(found.variance + node.real("eps"));
  return {
      reshape(found.deviation * inverse, x.shape()) * per_channel(x, scale) + per_channel(x, bias),
      found.mean, inverse};
}

Values group_norm_gradients(const AtenNode& node) {
  const Value x = widen(node.input("input"));
  const int64_t groups = node.integer("group");
  const Shape by_group = joined({x.dim(0), groups}, Shape(x.rank() - 1, 1));
  const Value inverse = given_or(node, "rstd", x, by_group, 1);
  const Value standard = (grouped(x, groups) - given_or(node, "mean", x, by_group, 0)) * inverse;
  const Value gradient = widen(node.input(0));
  const Value scaled = gradient * per_channel(x, given_or(node, "weight", x, {x.dim(1)}, 1));
  Ints others = axes_between(1, x.rank());
  others.front() = 0;
  return {input_gradient(grouped(scaled, groups), standard, inverse, axes_between(2, x.rank() + 1)),
          reduce(gradient * reshape(standard, x.shape()), Op::add, others),
          reduce(gradient, Op::add, others)};
}

/// The result, the batch's mean and inverse deviation, and last the next running statistics.
Values batch_normalization(const AtenNode& node) {
  const Value x = move_axis(widen(node.input(0)), 1, -1);
  const Ints pixels = axes_between(0, x.rank() - 1);
  const auto vector = [&](const char* name, double number) {
    return given_or(node, name, x, {x.dim(-1)}, number);
  };
  Value running_mean = vector("running_mean", 0);
  Value running_variance = vector("running_var", 1);
  Value center = running_mean;
  Value variance = running_variance;
  Value deviation = x - center;
  if (node.flag("training") || node.op() == "_batch_norm_with_update_functional") {
    const Moments batch = moments(x, pixels);
    center = squeeze(batch.mean, pixels);
    variance = squeeze(batch.variance, pixels);
    deviation = batch.deviation;
    const Value count = size_as(node.graph(), count_along(x, pixels), x.dtype());
    const Value share = cast(node.input("momentum"), x.dtype());
    running_mean = running_mean * (1 - share) + center * share;
    running_variance = running_variance * (1 - share) + variance * (count / (count - 1)) * share;
  }
  const Value inverse = 1 / sqrt(variance + cast(node.input("eps"), x.dtype()));
  Values results = {
      move_axis(deviation * (inverse * vector("weight", 1)) + vector("bias", 0), -1, 1), center,
      inverse};
  // Without training, PyTorch leaves the statistics empty on some devices. Some ops add a
  // workspace.
  results.resize(node.result_count());
  for (size_t i = 1; i < results.size(); ++i) {
    if (!results[i] || node.shape(i) == Shape{0})
      results[i] = full(node.graph(), {node.dtype(i), node.shape(i)}, 0);
  }
  if (node.op().ends_with("functional")) {
    results[results.size() - 2] = running_mean;
    results.back() = running_variance;
  }
  return results;
}

Values batch_norm_gradient(const AtenNode& node) {
  const Value x = move_axis(widen(node.input("input")), 1, -1);
  const auto vector = [&](const char* name) { return given_or(node, name, x, {x.dim(-1)}, 1); };
  const bool is_training = node.flag("train");
  const Value inverse = is_training
                            ? vector("save_invstd")
                            : 1 / sqrt(vector("running_var") + cast(node.input("eps"), x.dtype()));
  const Value standard = (x - vector(is_training ? "save_mean" : "running_mean")) * inverse;
  Values results = batch_norm_gradients(move_axis(widen(node.input(0)), 1, -1), standard,
                                        vector("weight") * inverse, is_training);
  results[0] = move_axis(results[0], -1, 1);
  return results;
}

}  // namespace

Rules normalization_rules() {
  return {
      {"native_batch_norm _native_batch_norm_legit.no_stats _native_batch_norm_legit_functional "
       "_native_batch_norm_legit_no_training _batch_norm_no_update "
       "_batch_norm_with_update_functional",
       batch_normalization},
      {"native_batch_norm_backward", batch_norm_gradient},
      {"native_group_norm", group_normalization},
      {"native_group_norm_backward", group_norm_gradients},
      {"native_layer_norm", layer_normalization},
      {"native_layer_norm_backward", layer_norm_gradients},
      {"_log_softmax", over_axis<log_softmax>},
      {"_safe_softmax", over_axis<safe_softmax>},
      {"_softmax", over_axis<softmax>},
  };
}

}  // namespace brz::aten
