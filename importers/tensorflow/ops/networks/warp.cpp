// Projective transforms of images, which rotate, shift, shear and zoom them.
#include "formulas/formulas.h"
#include "formulas/images/sampling.h"
#include "importers/tensorflow/ops/networks/image.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

constexpr double kOutside = -2;

/// Where a position that may lie beyond the image reads it.
Value folded(Value position, Value size, std::string_view mode) {
  if (mode == "CONSTANT") return position;
  const Value last = size - 1;
  if (mode == "REFLECT") {
    // Mirroring first keeps the bits of a position just before the edge.
    const Value phase = apply(Op::rem, select(position < 0, -1 - position, position), size * 2);
    position = select(phase < size, phase, size + last - phase);
  } else if (mode == "WRAP") {
    // TensorFlow counts the turns in periods that are one short.
    const Value turns = floor(abs(position) / maximum(last, 1));
    position =
        position + size * select(position < 0, turns + 1, select(position > last, -turns, 0));
  }
  return clamp(position, 0, last);
}

Value transform_projectively(const TfNode& node) {
  Graph& graph = node.graph();
  const Value images = node.input_of_rank(0, 4);
  const DType dtype =
      byte_width(images.dtype()) < 4 || images.dtype() == DType::f32 ? DType::f32 : DType::f64;
  const Value given = node.input_of_rank(1, 2);
  const Value transforms = broadcast_to(with_shape(given, {given.dim(0), 8}), {images.dim(0), 8});
  const Shape size = height_and_width(node, 2);
  const Value row = along_axis(iota(graph, {DType::f32, {size[0]}}, 0), 1, 3);
  const Value column = along_axis(iota(graph, {DType::f32, {size[1]}}, 0), 2, 3);
  const auto entry = [&](int64_t i) { return along_axis(take(transforms, 1, i), 0, 3); };
  const auto linear = [&](int64_t i) { return unfused_sum(entry(i) * column, entry(i + 1) * row); };
  const Value divisor = linear(6) + 1;

  const std::string_view mode =
      node.choice("fill_mode", {"CONSTANT", "REFLECT", "WRAP", "NEAREST"});
  const bool rounds = node.choice("interpolation", {"NEAREST", "BILINEAR"}) == "NEAREST";
  Values positions;
  for (const int64_t axis : {1, 2}) {
    const int64_t first = axis == 1 ? 3 : 0;
    Value position = folded((linear(first) + entry(first + 2)) / divisor,
                            size_as(graph, images.dim(axis), DType::f32), mode);
    if (rounds) position = apply(Op::sign, position) * round_half_up(abs(position));
    positions.push_back(cast(select(equal(divisor, 0), kOutside, position), dtype));
  }
  const Value fill =
      node.input_count() > 3 ? cast(cast(node.scalar_input(3), images.dtype()), dtype) : Value();
  const Sampler sampler{rounds ? Sampler::Filter::nearest : Sampler::Filter::linear};
  const Value planes = along_axis(count_to(graph, images.dim(0)), 0, 3);
  return cast(brz::sample(cast(images, dtype), {planes}, positions, sampler, fill), images.dtype());
}

}  // namespace

Rules warp_rules() {
  return {
      {"ImageProjectiveTransformV2", transform_projectively},
      {"ImageProjectiveTransformV3", transform_projectively},
  };
}

}  // namespace brz::tf
