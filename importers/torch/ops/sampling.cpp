// The sampling of an image at a grid's positions, and its gradients.
#include "formulas/images/sampling.h"

#include "formulas/images/windows.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

Sampler sampler_of(const AtenNode& node) {
  using Border = Sampler::Border;
  const std::array borders = {
      Border::zeros, Border::nearest,
      node.flag("align_corners") ? Border::mirror_at_centers : Border::mirror_at_edges};
  return {static_cast<Sampler::Filter>(node.integer("interpolation_mode")),
          borders.at(node.integer("padding_mode"))};
}

Value sampled_grid(const AtenNode& node) {
  return sample_grid(node.operand(0), node.operand(1), node.flag("align_corners"),
                     sampler_of(node));
}

/// The derivative of `cubic_weight`.
Value cubic_slope(Value offset) {
  constexpr double kCoefficient = -0.75;
  const Value distance = abs(offset);
  const Value near = (distance * (3 * (kCoefficient + 2)) - 2 * (kCoefficient + 3)) * distance;
  const Value far = ((distance * 3 - 10) * distance + 8) * kCoefficient;
  return select(distance < 1, near, far) * apply(Op::sign, offset);
}

/// At a whole position the filters give that row of elements, so its slope is a sum of such
/// samples.
Value slope_along(Value image, Values positions, size_t axis, const Sampler& sampler) {
  const Value position = positions[axis];
  const auto row = [&](int step) {
    positions[axis] = floor(position) + step;
    return sample(image, {index_along(position, 0)}, positions, sampler);
  };
  if (sampler.filter == Sampler::Filter::linear) return row(1) - row(0);
  Value sum = scalar(image.graph(), image.dtype(), 0);
  for (int step = -1; step <= 2 && sampler.filter == Sampler::Filter::cubic; ++step)
    sum = sum + row(step) * unsqueeze(cubic_slope(position - floor(position) - step), {-1});
  return sum;
}

Values grid_gradients(const AtenNode& node) {
  const auto channels_last = [&](int index) { return move_axis(widen(node.input(index)), 1, -1); };
  const Value gradient = channels_last(0);
  const Value image = channels_last(1);
  const Sampler sampler = sampler_of(node);
  const bool aligns = node.flag("align_corners");
  const Shape space = space_of(image);
  const Values positions = positions_in_grid(widen(node.input("grid")), space, aligns);
  Values by_axis;
  for (size_t axis = space.size(); axis-- > 0;) {
    const Value stretch =
        size_as(node.graph(), space[axis] - (aligns ? 1 : 0), image.dtype()) * 0.5;
    by_axis.push_back(
        reduce(gradient * slope_along(image, positions, axis, sampler), Op::add, {-1}, true) *
        stretch);
  }
  const Value of_image =
      sample_gradient(image.shape(), gradient, {index_along(positions[0], 0)}, positions, sampler);
  return {move_axis(of_image, -1, 1), concat(by_axis, -1)};
}

}  // namespace

Rules sampling_rules() {
  return {
      {"grid_sampler_2d grid_sampler_3d", sampled_grid},
      {"grid_sampler_2d_backward grid_sampler_3d_backward", grid_gradients},
  };
}

}  // namespace brz::aten
