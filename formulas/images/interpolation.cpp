#include "formulas/images/interpolation.h"

#include <algorithm>
#include <cmath>

#include "formulas/formulas.h"

namespace brz {
namespace {

using Filter = Interpolation::Filter;
using Mapping = Interpolation::Mapping;
using Rounding = Interpolation::Rounding;

/// Rounds an f64 that was computed from an f32 as other runtimes do, so that 1.5 / 0.6 is 2.5.
/// A number of which f32 would lose the fraction stays as it is.
Value as_precise_as_f32(Value number) {
  return select(abs(number) < 0x1p22, cast(cast(number, DType::f32), DType::f64), number);
}

/// An f64 that is within a few roundings of a whole number or a half becomes that.
Value snapped(Value number) {
  const Value nearest = apply(Op::round, number * 2) * 0.5;
  return select(abs(number - nearest) <= abs(number) * 0x1p-50 + 0x1p-36, nearest, number);
}

/// Where each output position lies in the input, as f64.
Value source_positions(const Size& input_size, const ResizedAxis& axis, Mapping mapping) {
  Graph& graph = axis.scale.graph();
  const Value from = size_as(graph, input_size, DType::f64);
  const Value to = size_as(graph, axis.size, DType::f64);
  const Value at = iota(graph, {DType::f64, {axis.size}}, 0);
  const auto unscaled = [&](Value position) { return axis.settled(position / axis.scale); };
  const auto centered = [&] { return unscaled(at + 0.5) - 0.5; };
  switch (mapping) {
    case Mapping::half_pixel: return centered();
    case Mapping::half_pixel_symmetric:
      return axis.settled((from - unscaled(to)) * 0.5 + centered());
    case Mapping::pytorch_half_pixel: return select(to > 1, centered(), 0);
    case Mapping::align_corners: return select(to > 1, at * (from - 1) / (to - 1), 0);
    case Mapping::asymmetric: return unscaled(at);
    case Mapping::tf_half_pixel_for_nn:
      // An axis that is not scaled stays as it is, or the items of a batch would be blended.
      return select(equal(axis.scale, 1), at, unscaled(at + 0.5));
    case Mapping::tf_crop_and_resize: break;
  }
  const auto end = [&](int index) { return cast(take(axis.crop, 0, index), DType::f64); };
  const Value length = (end(1) - end(0)) * (from - 1);
  return as_precise_as_f32(end(0) * (from - 1) +
                           select(to > 1, at * length / (to - 1), length * 0.5));
}

Value rounded(Value position, Value scale, Rounding rounding) {
  switch (rounding) {
    case Rounding::half_down: return apply(Op::ceil, position - 0.5);
    case Rounding::half_up: return floor(position + 0.5);
    case Rounding::down: return floor(position);
    case Rounding::up: return apply(Op::ceil, position);
    case Rounding::up_if_shrinking: break;
  }
  return select(scale < 1, apply(Op::ceil, position), floor(position));
}

/// How many samples on each side of a position have weight. Antialiasing stretches the filter.
Size filter_radius(const ResizedAxis& axis, const Interpolation& how) {
  const double support = how.filter == Filter::cubic ? 2 : 1;
  if (!how.antialias) return static_cast<int64_t>(support);
  if (!axis.known_scale) {
    return to_size(select(axis.scale > 0, apply(Op::ceil, support / minimum(axis.scale, 1)), 1));
  }
  if (axis.size == 0) return 1;
  return static_cast<int64_t>(std::ceil(support / std::min(*axis.known_scale, 1.0)));
}

Value filtered(Value x, const ResizedAxis& axis, Value positions, const Size& radius,
               const Interpolation& how) {
  Graph& graph = x.graph();
  const Size& size = x.dim(axis.axis);
  const Size taps = radius * 2;
  const Value centers = unsqueeze(positions, {1});
  const Value samples =
      floor(centers) + cast(count_to(graph, taps) - size_value(graph, radius - 1), DType::f64);
  const Value indices = clamped_index(samples, size);
  Value distance = abs(samples - centers);
  if (how.antialias) distance = axis.settled(distance * minimum(axis.scale, 1));
  Value weights = how.filter == Filter::cubic ? cubic_weight(distance, how.cubic_coefficient)
                                              : maximum(1 - distance, 0);
  if (how.exclude_outside) weights = select(equal(cast(indices, DType::f64), samples), weights, 0);
  if (how.antialias || how.exclude_outside) {
    const Value total = reduce(weights, Op::add, {1}, true);
    weights = weights / select(equal(total, 0), 1, total);
  }

  return AxisTaps{indices, weights}.apply(x, axis.axis);
}

Value resize_axis(Value x, const ResizedAxis& axis, const Size& radius, const Interpolation& how) {
  const Size& size = x.dim(axis.axis);
  const Value positions = source_positions(size, axis, how.mapping);
  if (how.filter != Filter::nearest) return filtered(x, axis, positions, radius, how);
  return gather(x, {clamped_index(rounded(positions, axis.scale, how.rounding), size)}, axis.axis,
                false);
}

Value is_inside_crop(Value x, const ResizedAxis& axis) {
  const Size& size = x.dim(axis.axis);
  const Value positions = source_positions(size, axis, Mapping::tf_crop_and_resize);
  const Value is_inside =
      (positions >= 0) & (positions <= size_as(x.graph(), size - 1, DType::f64));
  return along_axis(is_inside, axis.axis, x.rank());
}

/// How often each element is repeated, if that is all that happens on this axis.
std::optional<int64_t> repetitions(const Size& size, const ResizedAxis& axis,
                                   const Interpolation& how) {
  const double scale = axis.known_scale.value_or(0);
  if (scale < 1 || scale > 1024 || scale != std::floor(scale)) return std::nullopt;
  const auto count = static_cast<int64_t>(scale);
  if (axis.size != size * count || how.mapping == Mapping::tf_crop_and_resize) return std::nullopt;
  if (count == 1) return 1;
  const bool is_centered =
      how.mapping <= Mapping::pytorch_half_pixel && how.rounding <= Rounding::half_up;
  const bool is_floored =
      how.mapping == Mapping::asymmetric &&
      (how.rounding == Rounding::down || how.rounding == Rounding::up_if_shrinking);
  return how.filter == Filter::nearest && (is_centered || is_floored) ? std::optional(count)
                                                                      : std::nullopt;
}

}  // namespace

Value ResizedAxis::settled(Value number) const {
  return is_ratio ? snapped(number) : as_precise_as_f32(number);
}

Value clamped_index(Value position, const Size& size) {
  return clamp(cast(position, DType::i64), 0, size_value(position.graph(), size - 1));
}

Value AxisTaps::apply(Value x, int64_t axis) const {
  constexpr int64_t kFewTaps = 4;
  const Size& taps = indices.dim(1);
  const Value factors = cast(weights, x.dtype());
  if (!taps.is_constant() || taps.constant() > kFewTaps) {
    const Value spread = reshape(factors, joined(factors.shape(), Shape(x.rank() - 1 - axis, 1)));
    return reduce(weighted(gather(x, {indices}, axis, false), spread), Op::add, {axis + 1});
  }
  // So few taps are summed element by element, which fuses better than a reduction.
  Value sum;
  for (int64_t tap = 0; tap < taps.constant(); ++tap) {
    const Value picked = gather(x, {take(indices, 1, tap)}, axis, false);
    const Value term = weighted(picked, along_axis(take(factors, 1, tap), axis, x.rank()));
    sum = sum ? sum + term : term;
  }
  return sum;
}

// The outputs that read one input stand in a row, since the indices never fall.
AxisTaps AxisTaps::transposed(const Size& input_size,
                              const std::function<Size(Value)>& as_size) const {
  Graph& graph = indices.graph();
  const Value input = unsqueeze(count_to(graph, input_size), {1});
  const auto count = [](Value flags) {
    return reduce(cast(flags, DType::i64), Op::add, {1}, true);
  };
  const Value first = count(take(indices, 1, indices.dim(1) - 1) < input);
  const Value end = count(take(indices, 1, 0) <= input);
  const Value widest = maximum(reduce(end - first, Op::max, {0, 1}), 1);
  const Value wanted = first + count_to(graph, as_size(widest));
  const Value outputs = clamped_index(wanted, indices.dim(0));
  const Value hits = equal(gather(indices, {outputs}, 0, false), unsqueeze(input, {2})) &
                     unsqueeze(wanted < end, {2});
  return {outputs, reduce(select(hits, gather(weights, {outputs}, 0, false), 0), Op::add, {2})};
}

Value resize(Value x, const std::vector<ResizedAxis>& axes, const Interpolation& how) {
  Ints positions;
  Ints is_ratio;
  Values operands(1);
  std::vector<ResizedAxis> sampled;
  Shape radii;
  for (const ResizedAxis& axis : axes) {
    if (const std::optional<int64_t> count = repetitions(x.dim(axis.axis), axis, how)) {
      x = repeat(x, axis.axis, *count);
      continue;
    }
    sampled.push_back(axis);
    radii.push_back(filter_radius(axis, how));
    positions.push_back(axis.axis);
    is_ratio.push_back(axis.is_ratio ? 1 : 0);
    operands.push_back(axis.scale);
    if (axis.crop) operands.push_back(axis.crop);
  }
  if (sampled.empty()) return x;
  operands.front() = x;
  const Attributes attributes = {
      choice_attribute(Op::resize, "filter", static_cast<int64_t>(how.filter)),
      choice_attribute(Op::resize, "mapping", static_cast<int64_t>(how.mapping)),
      choice_attribute(Op::resize, "rounding", static_cast<int64_t>(how.rounding)),
      {"cubic_coefficient", how.cubic_coefficient},
      {"antialias", int64_t{how.antialias}},
      {"exclude_outside", int64_t{how.exclude_outside}},
      {"extrapolation", how.extrapolation},
      {"axes", positions},
      {"is_ratio", is_ratio}};
  return composite(Op::resize, attributes, operands, [&](const Values& in) -> Values {
    const bool needs_floats = how.filter != Filter::nearest && !is_float(x.dtype());
    Value y = how.filter == Filter::nearest ? in[0] : widen(in[0]);
    if (needs_floats) y = cast(y, byte_width(x.dtype()) > 2 ? DType::f64 : DType::f32);
    auto next = in.begin() + 1;
    for (ResizedAxis& axis : sampled) {
      axis.scale = *next++;
      if (axis.crop) axis.crop = *next++;
    }
    // Picking single elements along the last axis is the slow step, so it comes where the tensor is
    // smallest: first if that axis grows, and otherwise last.
    const ResizedAxis& last = sampled.back();
    const Size& before = x.dim(last.axis);
    // Any size that becomes a fixed one is most likely that of a photograph, which shrinks.
    const bool grows = (before.is_constant() || !last.size.is_constant()) &&
                       estimate(last.size) > estimate(before);
    for (size_t step = 0; step < sampled.size(); ++step) {
      const size_t i = grows ? sampled.size() - 1 - step : step;
      y = resize_axis(y, sampled[i], radii[i], how);
    }
    for (const ResizedAxis& axis : sampled) {
      if (axis.crop) y = select(is_inside_crop(in[0], axis), y, how.extrapolation);
    }
    return {cast(needs_floats ? apply(Op::round, y) : y, x.dtype())};
  })[0];
}

}  // namespace brz
