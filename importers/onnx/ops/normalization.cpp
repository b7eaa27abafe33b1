// Normalizations. They compute 16-bit floats in f32.
#include <bit>

#include "importers/formulas.h"
#include "importers/onnx/rules.h"
#include "importers/reductions.h"
#include "importers/windows.h"

namespace brz::onnx {
namespace {

float epsilon_of(const OnnxNode& node) { return node.real("epsilon", 1e-5F); }

/// The settings of a norm's composite.
Ints settings(const OnnxNode& node, int64_t axis_or_groups) {
  return {axis_or_groups, std::bit_cast<int32_t>(epsilon_of(node))};
}

/// The operand with its scale and, if it has one, its bias.
Values norm_operands(const OnnxNode& node) {
  Values operands = {node.input(0), node.input(1)};
  if (node.has_input(2)) operands.push_back(node.input(2));
  return operands;
}

struct Standardized {
  Value values;
  Value mean;
  Value inverse_deviation;
};

Standardized standardize(Value x, const Ints& axes, float epsilon) {
  const Moments of_x = moments(x, axes);
  const Value inverse = 1 / sqrt(of_x.variance + epsilon);
  return {of_x.deviation * inverse, of_x.mean, inverse};
}

/// `operand`, which must broadcast to the shape of `x`, in the type of `x`.
Value like(Value x, Value operand) { return broadcast_to(cast(operand, x.dtype()), x.shape()); }

Values layer_norm(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.axis(-1, x.rank());
  const bool wants_statistics = node.has_output(1) || node.has_output(2);
  return composite("layer_norm", settings(node, axis), norm_operands(node), [&](const Values& in) {
    const Standardized norm =
        standardize(widen(in[0]), axes_between(axis, x.rank()), epsilon_of(node));
    Value y = norm.values * like(norm.values, in[1]);
    if (in.size() > 2) y = y + like(y, in[2]);
    if (!wants_statistics) return Values{cast(y, x.dtype())};
    const DType stash = node.dtype("stash_type", DType::f32);
    return Values{cast(y, x.dtype()), cast(norm.mean, stash), cast(norm.inverse_deviation, stash)};
  });
}

Values rms_norm(const OnnxNode& node) {
  const int64_t axis = node.axis(-1, node.input(0).rank());
  return composite("rms_norm", settings(node, axis), norm_operands(node), [&](const Values& in) {
    const Value x = widen(in[0]);
    const Value inverse =
        1 / sqrt(mean(square(x), axes_between(axis, x.rank())) + epsilon_of(node));
    const Value y = x * inverse;
    return Values{cast(y * like(y, in[1]), in[1].dtype())};
  });
}

/// A vector with one element per channel of `x`, ready to broadcast against it.
Value per_channel(Value x, Value vector) {
  return along_axis(with_shape(cast(vector, x.dtype()), {x.dim(1)}), 1, x.rank());
}

Values instance_norm(const OnnxNode& node) {
  const Values operands = {node.input_of_min_rank(0, 2), node.input(1), node.input(2)};
  return composite("instance_norm", settings(node, 2), operands, [&](const Values& in) {
    const Value x = widen(in[0]);
    const Value y = standardize(x, axes_between(2, x.rank()), epsilon_of(node)).values;
    return Values{cast(y * per_channel(x, in[1]) + per_channel(x, in[2]), in[0].dtype())};
  });
}

Values group_norm(const OnnxNode& node) {
  const int64_t groups = node.integer("num_groups");
  if (groups < 1) fail_invalid("it cannot have {} groups", groups);
  const Values operands = {node.input_of_min_rank(0, 2), node.input_of_rank(1, 1),
                           node.input_of_rank(2, 1)};
  return composite("group_norm", settings(node, groups), operands, [&](const Values& in) {
    const Value x = widen(in[0]);
    const Size members = floor_div(x.dim(1), groups);
    const Value grouped =
        reshape(x, {x.dim(0), groups, members, element_count(sub_shape(x.shape(), 2, x.rank()))});
    // Opset 18 has one scale and bias per group, and later ones have one per channel.
    const auto per_member = [&](Value vector) {
      const bool is_shared = node.opset() < 21 && vector.dim(0) == groups;
      return reshape(cast(vector, x.dtype()), {groups, is_shared ? 1 : members, 1});
    };
    const Value y = standardize(grouped, {2, 3}, epsilon_of(node)).values;
    return Values{
        reshape(cast(y * per_member(in[1]) + per_member(in[2]), in[0].dtype()), x.shape())};
  });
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
      {"GroupNormalization", group_norm},
      {"InstanceNormalization", instance_norm},
      {"LRN", local_response_normalize},
      {"LayerNormalization", layer_norm},
      {"LpNormalization", lp_normalize},
      {"MeanVarianceNormalization", mean_variance_normalize},
      {"RMSNormalization", rms_norm},
  };
}

}  // namespace brz::onnx
