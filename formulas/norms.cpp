#include "formulas/norms.h"

#include "formulas/formulas.h"
#include "formulas/integers.h"
#include "formulas/reductions.h"

namespace brz {
namespace {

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

}  // namespace

Value per_channel(Value x, Value vector) {
  return along_axis(with_shape(cast(vector, x.dtype()), {x.dim(1)}), 1, x.rank());
}

Values layer_norm(Value x, Value scale, Value bias, int64_t axis, float epsilon,
                  std::optional<DType> statistics) {
  const auto decomposition = [&](const Values& in) -> Values {
    const Standardized norm = standardize(widen(in[0]), axes_between(axis, x.rank()), epsilon);
    Value y = norm.values * like(norm.values, in[1]);
    if (bias) y = y + like(y, in[2]);
    if (!statistics) return {cast(y, x.dtype())};
    return {cast(y, x.dtype()), cast(norm.mean, *statistics),
            cast(norm.inverse_deviation, *statistics)};
  };
  return composite(Op::layer_norm, {{"axis", axis}, {"epsilon", epsilon}},
                   bias ? Values{x, scale, bias} : Values{x, scale}, decomposition);
}

Value rms_norm(Value x, Value scale, int64_t axis, float epsilon) {
  const auto decomposition = [&](const Values& in) -> Values {
    const Value wide = widen(in[0]);
    const Value y = wide * (1 / sqrt(mean(square(wide), axes_between(axis, x.rank())) + epsilon));
    return {cast(y * like(y, in[1]), scale.dtype())};
  };
  return composite(Op::rms_norm, {{"axis", axis}, {"epsilon", epsilon}}, {x, scale},
                   decomposition)[0];
}

Value instance_norm(Value x, Value scale, Value bias, float epsilon) {
  const auto decomposition = [&](const Values& in) -> Values {
    const Value y = standardize(widen(in[0]), axes_between(2, x.rank()), epsilon).values;
    return {cast(y * per_channel(y, in[1]) + per_channel(y, in[2]), x.dtype())};
  };
  return composite(Op::instance_norm, {{"epsilon", epsilon}}, {x, scale, bias}, decomposition)[0];
}

Value group_norm(Value x, Value scale, Value bias, int64_t groups, float epsilon) {
  if (groups < 1) fail_invalid("it cannot have {} groups", groups);
  const Size members = floor_div(x.dim(1), groups);
  const Shape grouped = {x.dim(0), groups, members,
                         element_count(sub_shape(x.shape(), 2, x.rank()))};
  const auto decomposition = [&](const Values& in) -> Values {
    const Value y = standardize(reshape(widen(in[0]), grouped), {2, 3}, epsilon).values;
    const auto per_member = [&](Value vector) {
      return reshape(cast(vector, y.dtype()), {groups, vector.dim(0) == groups ? 1 : members, 1});
    };
    return {reshape(cast(y * per_member(in[1]) + per_member(in[2]), x.dtype()), x.shape())};
  };
  return composite(Op::group_norm, {{"groups", groups}, {"epsilon", epsilon}}, {x, scale, bias},
                   decomposition)[0];
}

Value norm_by_lines(Value x, Value scale, Value bias, int64_t groups, float epsilon) {
  const Shape by_member = {x.dim(0), groups, floor_div(x.dim(1), groups)};
  const auto grouped = [&](Value lines) {
    return reshape(lines,
                   joined(by_member, {element_count(sub_shape(lines.shape(), 2, x.rank()))}));
  };
  const auto by_channel = [&](Value by_group) {
    return reshape(stored(broadcast_to(by_group, joined(by_member, {1}))),
                   joined({x.dim(0), x.dim(1)}, Shape(x.rank() - 2, 1)));
  };
  const Value wide = widen(x);
  const Moments lines = moments(wide, {x.rank() - 1});
  // A variance is stored ahead of its mean, so that all of their sums fuse into its kernel.
  const Value variances = grouped(stored(lines.variance));
  // Means are taken from a pivot near them, or a large offset would round their differences away.
  const Value pivot = moments(grouped(lines.rough_mean), {2, 3}).rough_mean;
  const Moments of_means =
      moments((grouped(lines.rough_mean) - pivot) + grouped(lines.mean_error), {2, 3});
  const Value inverse = by_channel(1 / sqrt(mean(variances, {2, 3}) + of_means.variance + epsilon));
  const Value shift = by_channel(of_means.mean);
  const Value y = ((wide - by_channel(pivot)) - shift) * inverse;

  const auto per_member = [&](Value vector) {
    if (vector.dim(0) == groups) vector = repeat(vector, 0, by_member[2].constant());
    return per_channel(y, vector);
  };
  return cast(y * per_member(scale) + per_member(bias), x.dtype());
}

Values batch_norm_gradients(Value gradient, Value standard, Value factor, bool is_training) {
  const Ints pixels = axes_between(0, gradient.rank() - 1);
  const Value count = size_as(gradient.graph(), count_along(gradient, pixels), gradient.dtype());
  const Value of_scale = reduce(gradient * standard, Op::add, pixels);
  const Value of_offset = reduce(gradient, Op::add, pixels);
  if (is_training) gradient = gradient - of_offset / count - standard * (of_scale / count);
  return {gradient * factor, of_scale, of_offset};
}

}  // namespace brz
