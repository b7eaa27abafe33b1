// Batch norm and local response normalization. They compute 16-bit floats in f32.
#include "formulas/formulas.h"
#include "formulas/norms.h"
#include "formulas/reductions.h"
#include "importers/tensorflow/ops/networks/window.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value wide_image(const TfNode& node, int64_t index) {
  return widen(Format(node).channels_last(node.input_of_min_rank(index, 4)));
}

/// An input with one element for each channel of `x`, in the type of `x`.
Value per_channel(const TfNode& node, int64_t index, Value x) {
  return cast(with_shape(node.input(index), {x.dim(-1)}), x.dtype());
}

/// In the layout and type of the first input.
Value as_result(const TfNode& node, Value y) {
  return Format(node).restored(cast(y, node.input(0).dtype()));
}

Ints pixel_axes(Value x) { return axes_between(0, x.rank() - 1); }

Value pixel_count(Value x) { return size_as(x.graph(), element_count(outer_shape(x)), x.dtype()); }

Value inverse_deviation(const TfNode& node, Value variance) {
  return 1 / sqrt(variance + node.real("epsilon", 1e-4F));
}

Values norm_by_estimates(const TfNode& node, Value x) {
  const Value center = per_channel(node, 3, x);
  const Value variance = per_channel(node, 4, x);
  const Value scale = per_channel(node, 1, x) * inverse_deviation(node, variance);
  const Value y = (x - center) * scale + per_channel(node, 2, x);
  return {as_result(node, y), center, variance, center, variance};
}

Values norm_by_batch(const TfNode& node, Value x) {
  const Moments batch = moments(x, pixel_axes(x));
  const Value center = squeeze(batch.mean, pixel_axes(x));
  const Value variance = squeeze(batch.variance, pixel_axes(x));
  const Value scale = per_channel(node, 1, x) * inverse_deviation(node, variance);
  const double share = node.real("exponential_avg_factor", 1);
  const auto running = [&](int64_t index, Value current) {
    return share == 1 ? current : per_channel(node, index, x) * (1 - share) + current * share;
  };
  const Value unbiased = variance * (pixel_count(x) / maximum(pixel_count(x) - 1, 1));
  return {as_result(node, batch.deviation * scale + per_channel(node, 2, x)), running(3, center),
          running(4, unbiased), center, variance};
}

Values batch_norm(const TfNode& node) {
  const Value x = wide_image(node, 0);
  Values results =
      node.flag("is_training", true) ? norm_by_batch(node, x) : norm_by_estimates(node, x);
  if (node.op().ends_with("V3")) results.push_back(scalar(node.graph(), x.dtype(), 0));
  return results;
}

Values batch_norm_gradient(const TfNode& node) {
  const Value x = wide_image(node, 1);
  const Value gradient = with_shape(wide_image(node, 0), x.shape());
  const Value inverse = inverse_deviation(node, per_channel(node, 4, x));
  const Value standard = (x - per_channel(node, 3, x)) * inverse;
  const Values found = batch_norm_gradients(gradient, standard, per_channel(node, 2, x) * inverse,
                                            node.flag("is_training", true));
  const Value unused = full(node.graph(), {x.dtype(), {0}}, 0);
  return {as_result(node, found[0]), found[1], found[2], unused, unused};
}

Value global_batch_norm(const TfNode& node) {
  const Value x = wide_image(node, 0);
  Value scale = 1 / sqrt(per_channel(node, 2, x) + node.real("variance_epsilon"));
  if (node.flag("scale_after_normalization")) scale = scale * per_channel(node, 4, x);
  return as_result(node, (x - per_channel(node, 1, x)) * scale + per_channel(node, 3, x));
}

Value nearby_sums(const TfNode& node, Value x) {
  const int64_t radius = node.integer("depth_radius", 5);
  if (radius < 0) fail_invalid("'depth_radius' cannot be {}", radius);
  return neighbour_sums(x, x.rank() - 1, radius, radius);
}

Value local_energy(const TfNode& node, Value x) {
  return node.real("bias", 1) + nearby_sums(node, square(x)) * node.real("alpha", 1);
}

Value local_response_norm(const TfNode& node) {
  const Value x = wide_image(node, 0);
  return as_result(node, x / pow(local_energy(node, x), node.real("beta", 0.5F)));
}

Value local_response_gradient(const TfNode& node) {
  const Value x = wide_image(node, 1);
  const Value gradient = with_shape(wide_image(node, 0), x.shape());
  const Value y = with_shape(wide_image(node, 2), x.shape());
  const Value energy = local_energy(node, x);
  const double beta = node.real("beta", 0.5F);
  const Value through_energy =
      x * nearby_sums(node, gradient * y / energy) * (2 * node.real("alpha", 1) * beta);
  return as_result(node, gradient / pow(energy, beta) - through_energy);
}

}  // namespace

Rules normalization_rules() {
  constexpr std::string_view kGradients =
      "x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4";
  constexpr std::string_view kResults =
      "y batch_mean batch_variance reserve_space_1 reserve_space_2";
  return {
      {"BatchNormWithGlobalNormalization", global_batch_norm},
      {"FusedBatchNorm", batch_norm, kResults},
      {"FusedBatchNormGrad", batch_norm_gradient, kGradients},
      {"FusedBatchNormGradV2", batch_norm_gradient, kGradients},
      {"FusedBatchNormGradV3", batch_norm_gradient,
       "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5"},
      {"FusedBatchNormV2", batch_norm, kResults},
      {"FusedBatchNormV3", batch_norm,
       "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
      {"LRN", local_response_norm},
      {"LRNGrad", local_response_gradient},
  };
}

}  // namespace brz::tf
