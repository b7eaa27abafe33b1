// Normalizations. They compute 16-bit floats in f32.
#include "formulas/formulas.h"
#include "formulas/images/windows.h"
#include "formulas/norms.h"
#include "formulas/reductions.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

float epsilon_of(const OnnxNode& node) { return node.real("epsilon", 1e-5F); }

Values layer_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  std::optional<DType> statistics;
  if (node.has_output(1) || node.has_output(2)) statistics = node.dtype("stash_type", DType::f32);
  return layer_norm(x, node.input(1), node.has_input(2) ? node.input(2) : Value(),
                    node.axis(-1, x.rank()), epsilon_of(node), statistics);
}

Value rms_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  return rms_norm(x, node.input(1), node.axis(-1, x.rank()), epsilon_of(node));
}

Value instance_normalization(const OnnxNode& node) {
  return instance_norm(node.input_of_min_rank(0, 2), node.input(1), node.input(2),
                       epsilon_of(node));
}

Value group_normalization(const OnnxNode& node) {
  return group_norm(node.input_of_min_rank(0, 2), node.input_of_rank(1, 1),
                    node.input_of_rank(2, 1), node.integer("num_groups"), epsilon_of(node));
}

Values batch_norm(const OnnxNode& node) {
  const Value x = widen(node.input_of_min_rank(0, 1));
  const auto parameter = [&](int64_t index) { return cast(node.input(index), x.dtype()); };
  // Without `spatial`, which older opsets have, the parameters span all axes but the first.
  const auto spread = [&](Value values) {
    return values.rank() == 1 && x.rank() > 1 ? per_channel(x, values) : values;
  };
  const auto narrow = [&](Value y) { return cast(y, node.input(0).dtype()); };
  const auto scale_for = [&](Value variance) {
    return parameter(1) / sqrt(variance + epsilon_of(node));
  };

  if (!node.flag("training_mode") && !node.has_output(1)) {
    const Value deviation = x - spread(parameter(3));
    return {narrow(deviation * spread(scale_for(parameter(4))) + spread(parameter(2)))};
  }
  Ints axes = axes_between(2, x.rank());
  axes.insert(axes.begin(), 0);
  const Moments batch = moments(x, axes);
  const Value center = squeeze(batch.mean, axes);
  const Value variance = squeeze(batch.variance, axes);
  const double momentum = node.real("momentum", 0.9F);
  const auto running = [&](int64_t index, Value current) {
    return cast(parameter(index) * momentum + current * (1 - momentum), node.input(index).dtype());
  };
  return {narrow(batch.deviation * spread(scale_for(variance)) + spread(parameter(2))),
          running(3, center), running(4, variance), narrow(center), narrow(variance)};
}

Value lp_normalize(const OnnxNode& node) {
  const Value x = widen(node.input(0));
  const Ints axis = {node.axis(-1, x.rank())};
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) fail_invalid("p is {}, but must be 1 or 2", p);
  const Value norm =
      p == 1 ? reduce(abs(x), Op::add, axis, true) : sqrt(reduce(square(x), Op::add, axis, true));
  return cast(select(equal(norm, 0), 0, x / norm), node.input(0).dtype());
}

Value mean_variance_normalize(const OnnxNode& node) {
  const Value x = widen(node.input(0));
  Ints axes = normalize_axes(node.has("axes") ? node.integers("axes") : Ints{0, 2, 3}, x.rank());
  if (axes.empty()) axes = all_axes(x.rank());
  const Moments of_x = moments(x, axes);
  const Value spread = sqrt(of_x.variance) + node.real("epsilon", 1e-9F);
  return cast(of_x.deviation / spread, node.input(0).dtype());
}

Value local_response_normalize(const OnnxNode& node) {
  const Value x = widen(node.input_of_min_rank(0, 2));
  const int64_t size = node.integer("size");
  if (size < 1) fail_invalid("the size cannot be {}", size);
  const Value squares = neighbour_sums(square(x), 1, (size - 1) / 2, size / 2);
  const Value base =
      node.real("bias", 1) + squares * (node.real("alpha", 1e-4F) / static_cast<double>(size));
  return cast(x / pow(base, node.real("beta", 0.75F)), node.input(0).dtype());
}

}  // namespace

Rules normalization_rules() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalize},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalize},
      {"MeanVarianceNormalization", mean_variance_normalize},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace brz::onnx
