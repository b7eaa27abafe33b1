// Resize, and its forerunner Upsample.
#include <algorithm>
#include <cmath>

#include "formulas/formulas.h"
#include "formulas/images/interpolation.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Filter = Interpolation::Filter;
using Mapping = Interpolation::Mapping;
using Rounding = Interpolation::Rounding;

/// The enumerator at the place of the attribute's value among `names`.
template <class Enum>
Enum choose(const OnnxNode& node, std::string_view name,
            std::initializer_list<std::string_view> names) {
  return static_cast<Enum>(std::ranges::find(names, node.choice(name, names)) - names.begin());
}

Interpolation interpolation_of(const OnnxNode& node) {
  if (node.opset() < 11) {
    const bool is_nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
    return {is_nearest ? Filter::nearest : Filter::linear, Mapping::asymmetric,
            Rounding::up_if_shrinking};
  }
  const auto filter = choose<Filter>(node, "mode", {"nearest", "linear", "cubic"});
  return {
      filter,
      choose<Mapping>(node, "coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      choose<Rounding>(node, "nearest_mode",
                       {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      node.real("cubic_coeff_a", -0.75F),
      node.flag("antialias") && filter != Filter::nearest,
      node.flag("exclude_outside"),
      node.real("extrapolation_value", 0)};
}

/// Exporters pass an empty tensor for an input that they mean to leave out.
bool is_given(const OnnxNode& node, int64_t index) {
  return node.has_input(index) && element_count(node.input(index).shape()) != 0;
}

/// The size of a float scalar, rounded down: a constant where that is known.
Size floored_size(const OnnxNode& node, Value size) {
  return node.evaluated_size(cast(size, DType::i64));
}

std::optional<double> known_number(const OnnxNode& node, Value scalar) {
  const std::optional<Tensor> known = node.try_evaluate(scalar);
  return known ? std::optional<double>(known->double_at(0)) : std::nullopt;
}

Values scales_of(const OnnxNode& node) {
  Graph& graph = node.graph();
  if (node.has("height_scale")) {
    const auto scale = [&](float number) { return scalar(graph, DType::f32, number); };
    return {scale(1), scale(1), scale(node.real("height_scale")), scale(node.real("width_scale"))};
  }
  if (node.has("scales")) {
    Values scales;
    for (const float scale : node.reals("scales"))
      scales.push_back(scalar(graph, DType::f32, scale));
    return scales;
  }
  const int64_t index = node.opset() < 11 ? 1 : 2;
  const Value scales = cast(node.input(index), DType::f32);
  // Knowing which scales are 1 spares a pass over each of those axes.
  const bool is_model_input = scales.op() == Op::parameter && &graph.insertion() == &graph.body;
  if (is_static(scales.shape()) && !is_model_input) return elements_of(scales);
  return elements_of(cast(constant(graph, node.constant_input(index)), DType::f32));
}

ResizedAxis scaled_axis(const OnnxNode& node, int64_t axis, Value given) {
  const Value scale = cast(given, DType::f64);
  const Size& size = node.input(0).dim(axis);
  const std::optional<double> known = known_number(node, scale);
  if (known && !(*known > 0 && *known < 1e9F))
    fail_invalid("a scale cannot be {}", static_cast<float>(*known));
  // Multiplying by a multiple of a small power of two is exact, which keeps the size symbolic.
  constexpr int64_t kSteps = 256;
  if (known && *known * kSteps == std::floor(*known * kSteps)) {
    return {axis, floor_div(size * static_cast<int64_t>(*known * kSteps), kSteps), scale, known};
  }
  ResizedAxis resized{axis, 0, scale, known};
  resized.size =
      floored_size(node, resized.settled(size_as(node.graph(), size, DType::f64) * scale));
  return resized;
}

std::vector<ResizedAxis> axes_from_scales(const OnnxNode& node, const Ints& axes) {
  const Values scales = scales_of(node);
  if (scales.size() != axes.size())
    fail_invalid("it has {} scales for {} axes", scales.size(), axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back(scaled_axis(node, axes[i], scales[i]));
  return resized;
}

/// Gives every axis the scale of the one that grows least, or most.
void keep_aspect_ratio(const OnnxNode& node, std::vector<ResizedAxis>& resized, Op choice) {
  Value scale = resized.front().scale;
  for (const ResizedAxis& axis : resized) scale = apply(choice, scale, axis.scale);
  for (ResizedAxis& axis : resized) {
    const Value size = size_as(node.graph(), node.input(0).dim(axis.axis), DType::f64);
    axis.size = floored_size(node, axis.settled(size * scale) + 0.5);
    axis.scale = scale;
    axis.known_scale = known_number(node, scale);
  }
}

std::vector<ResizedAxis> axes_from_sizes(const OnnxNode& node, const Ints& axes) {
  Graph& graph = node.graph();
  const Shape sizes = node.shape_input(3);
  if (sizes.size() != axes.size())
    fail_invalid("it has {} sizes for {} axes", sizes.size(), axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size& from = node.input(0).dim(axes[i]);
    const Size factor = from == 0 ? 0 : floor_div(sizes[i], from);
    const Value scale =
        factor.is_constant() && factor * from == sizes[i]
            ? size_as(graph, factor, DType::f64)
            : size_as(graph, sizes[i], DType::f64) / size_as(graph, from, DType::f64);
    resized.push_back({axes[i], sizes[i], scale, known_number(node, scale), true});
  }
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !resized.empty()) {
    keep_aspect_ratio(node, resized, policy == "not_larger" ? Op::min : Op::max);
  }
  return resized;
}

Value resize_axes(const OnnxNode& node) {
  const Value x = node.input(0);
  const Interpolation how = interpolation_of(node);
  const Ints axes = normalize_axes(node.integers("axes", all_axes(x.rank())), x.rank());
  std::vector<ResizedAxis> resized =
      is_given(node, 3) ? axes_from_sizes(node, axes) : axes_from_scales(node, axes);
  if (how.mapping == Mapping::tf_crop_and_resize) {
    const Value crops = reshape(cast(node.input(1), DType::f32), {2, std::ssize(axes)});
    for (int64_t i = 0; i < std::ssize(axes); ++i) resized[i].crop = take(crops, 1, i);
  }
  return resize(x, resized, how);
}

}  // namespace

Rules resize_rules() {
  return {
      {"Resize", resize_axes},
      {"Upsample", resize_axes},
  };
}

}  // namespace brz::onnx
