// Ops on boxes: crops, and the suppression of those that overlap.
#include <limits>

#include "formulas/formulas.h"
#include "formulas/images/sampling.h"
#include "importers/tensorflow/ops/networks/image.h"
#include "importers/tensorflow/ops/networks/window.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value boxes_input(const TfNode& node, int64_t index) {
  const Value boxes = node.input_of_rank(index, 2);
  return with_shape(boxes, {boxes.dim(0), 4});
}

/// Where the pixels of all crops lie in their images. The members broadcast to
/// `[boxes, rows, columns]`.
struct Crops {
  static constexpr Sampler kSampler = {Sampler::Filter::linear, Sampler::Border::nearest};

  Shape shape;  // of the crops, with their channels
  Value images;
  Values positions;
  Values progress;  // from 0 at a box's first corner to 1 at its second
  Value is_inside;  // with an axis for the channels

  /// The boxes are input `first`, and their images' numbers follow.
  Crops(const TfNode& node, int64_t first, const Shape& image, const Shape& size) {
    Graph& graph = node.graph();
    const Value boxes = boxes_input(node, first);
    shape = {boxes.dim(0), size[0], size[1], image[3]};
    images = along_axis(with_shape(node.input(first + 1), {boxes.dim(0)}), 0, 3);
    is_inside = scalar(graph, DType::boolean, 1);
    const bool rounds = node.choice("method", {"bilinear", "nearest"}) == "nearest";
    for (const int64_t i : {0, 1}) {
      const Value start = along_axis(take(boxes, 1, i), 0, 3);
      const Value end = along_axis(take(boxes, 1, i + 2), 0, 3);
      const Value last = size_as(graph, image[i + 1] - 1, DType::f32);
      const Value steps = size_as(graph, size[i] - 1, DType::f32);
      const Value at = along_axis(iota(graph, {DType::f32, {size[i]}}, 0), i + 1, 3);
      // A box often ends at the image's edge, where the last bit decides what is inside. One of
      // TensorFlow's kernels rounds in another order.
      const Value step = node.op() == "CropAndResizeGradBoxes" ? (end - start) * (last / steps)
                                                               : (end - start) * last / steps;
      const Value position =
          select(steps > 0, unfused_sum(start * last, at * step), (start + end) * 0.5 * last);
      is_inside = is_inside & unsqueeze((position >= 0) & (position <= last), {-1});
      positions.push_back(rounds ? round_half_up(position) : position);
      progress.push_back(select(steps > 0, at / steps, 0.5));
    }
  }

  Value gradient_inside(const TfNode& node) const {
    return select(is_inside, with_shape(node.input(0), shape), 0);
  }
};

Sampler sampler_of(const TfNode& node) {
  Sampler sampler = Crops::kSampler;
  if (node.text("method", "bilinear") == "nearest") sampler.filter = Sampler::Filter::nearest;
  return sampler;
}

Value crop_and_resize(const TfNode& node) {
  const Value image = cast(node.input_of_rank(0, 4), DType::f32);
  const Crops crops(node, 1, image.shape(), height_and_width(node, 3));
  return select(crops.is_inside, sample(image, {crops.images}, crops.positions, sampler_of(node)),
                node.real("extrapolation_value", 0));
}

Shape crop_size_of_gradient(const TfNode& node) {
  return sub_shape(node.input_of_rank(0, 4).shape(), 1, 3);
}

Value crop_image_gradient(const TfNode& node) {
  const Shape image = with_image_rank(node, 3, node.shape_input(3));
  const Crops crops(node, 1, image, crop_size_of_gradient(node));
  return cast(sample_gradient(image, crops.gradient_inside(node), {crops.images}, crops.positions,
                              sampler_of(node)),
              node.dtype("T"));
}

Value crop_boxes_gradient(const TfNode& node) {
  const Value image = cast(node.input_of_rank(1, 4), DType::f32);
  const Crops crops(node, 2, image.shape(), crop_size_of_gradient(node));
  Values corners(4);
  for (const int64_t i : {0, 1}) {
    const auto sample_at = [&](Op rounding) {
      Values positions = crops.positions;
      positions[i] = apply(rounding, positions[i]);
      return sample(image, {crops.images}, positions, Crops::kSampler);
    };
    const Value slopes = sample_at(Op::ceil) - sample_at(Op::floor);
    const Value pull = reduce(crops.gradient_inside(node) * slopes, Op::add, {3}) *
                       size_as(node.graph(), image.dim(i + 1) - 1, DType::f32);
    const auto total = [&](Value share) {
      return unsqueeze(reduce(pull * share, Op::add, {1, 2}), {1});
    };
    corners[i] = total(1 - crops.progress[i]);
    corners[i + 2] = total(crops.progress[i]);
  }
  return concat(corners, 1);
}

/// Of `boxes[sets, n, 4]` with `scores[sets, n]`, the set and the number of each that is kept.
Values kept_boxes(Value boxes, Value scores, Value most, Value overlap_limit, Value score_limit) {
  check((overlap_limit >= 0) & (overlap_limit <= 1), "iou_threshold must be between 0 and 1");
  check(most >= 0, "the largest number of boxes cannot be negative");
  const Value kept =
      non_max_suppression(boxes, unsqueeze(scores, {1}), cast(most, DType::i64),
                          cast(overlap_limit, boxes.dtype()), cast(score_limit, boxes.dtype()));
  return {take(kept, 1, 0), take(kept, 1, 2)};
}

Value suppress(const TfNode& node) {
  const Value boxes = boxes_input(node, 0);
  const Value scores = with_shape(node.input(1), {boxes.dim(0)});
  const auto limit = [&](int64_t index, float fallback) {
    return index < node.input_count() ? node.scalar_input(index)
                                      : scalar(node.graph(), DType::f32, fallback);
  };
  const Values kept = kept_boxes(unsqueeze(boxes, {0}), unsqueeze(scores, {0}),
                                 node.scalar_input(2), limit(3, node.real("iou_threshold", 0.5F)),
                                 limit(4, std::numeric_limits<float>::lowest()));
  return cast(kept[1], DType::i32);
}

Value padded_to_most(const TfNode& node, Value kept) {
  if (!node.flag("pad_to_max_output_size")) return kept;
  const Size most = node.integer_input(2).size();
  return reshape(pad(kept, 0, {0}, {max(most - kept.dim(0), 0)}), {most});
}

Values suppress_and_count(const TfNode& node) {
  const Value kept = suppress(node);
  return {padded_to_most(node, kept), size_as(node.graph(), kept.dim(0), DType::i32)};
}

/// The intersection over union of one box with each of many.
Value overlaps_with(Value box, Value boxes) {
  const auto corner = [](Value x, Op op) {
    return apply(op, slice_axis(x, -1, 0, 2), slice_axis(x, -1, 2, 2));
  };
  const auto area = [](Value low, Value high) {
    return reduce(maximum(high - low, 0), Op::mul, {-1});
  };
  const auto own_area = [&](Value x) { return area(corner(x, Op::min), corner(x, Op::max)); };
  const Value shared = area(maximum(corner(box, Op::min), corner(boxes, Op::min)),
                            minimum(corner(box, Op::max), corner(boxes, Op::max)));
  return select(shared > 0, shared / (own_area(box) + own_area(boxes) - shared), 0);
}

/// The boxes and their scores, where each box that is kept lowers the scores of those it overlaps.
Values suppress_softly(const TfNode& node) {
  Graph& graph = node.graph();
  const Value boxes = widen(boxes_input(node, 0));
  const Value given = widen(with_shape(node.input(1), {boxes.dim(0)}));
  const Value limit = widen(node.scalar_input(4));
  const Value sharpness = -0.5 / widen(node.scalar_input(5));
  const Size most = min(node.integer_input(2).size(), boxes.dim(0));
  const auto any_left = [&](Value scores) { return reduce(scores > limit, Op::bit_or, {0}); };
  // What is carried is the number of boxes that are kept, those, their scores, and all scores.
  const auto keep_best = [&](const Values& carried) -> Values {
    const Value scores = carried[3];
    // A negative score rises as it decays, but TensorFlow leaves it in its old place.
    const Value best =
        arg_reduce(select(scores > limit, minimum(scores, given), -kInfinity), Op::max, 0);
    const Value decayed =
        scores * exp(sharpness * square(overlaps_with(pick(boxes, 0, best), boxes)));
    const Value left =
        select((scores > limit) & not_equal(index_along(scores, 0), best), decayed, -kInfinity);
    const Value count = carried[0] + 1;
    return {(count < size_value(graph, most)) & any_left(left), count,
            scatter(carried[1], cast(best, DType::i32), {carried[0]}, 0, false),
            scatter(carried[2], pick(scores, 0, best), {carried[0]}, 0, false), left};
  };
  const Values last = loop((size_value(graph, most) > 0) & any_left(given),
                           {size_value(graph, 0), full(graph, {DType::i32, {most + 1}}, 0),
                            full(graph, {given.dtype(), {most + 1}}, 0), given},
                           keep_best);
  const Size count = to_size(last[0], "kept");
  return {slice_axis(last[1], 0, 0, count),
          cast(slice_axis(last[2], 0, 0, count), node.input(1).dtype())};
}

Values suppress_with_scores(const TfNode& node) {
  const Value sigma = node.scalar_input(5);
  check(sigma >= 0, "soft_nms_sigma cannot be negative");
  const auto hard = [&]() -> Values {
    const Value kept = suppress(node);
    return {kept, pick(node.input(1), 0, kept)};
  };
  const auto soft = [&] { return suppress_softly(node); };
  const std::optional<bool> is_soft = node.try_decide(sigma > 0);
  const Values kept = is_soft ? (*is_soft ? soft() : hard()) : branch(sigma > 0, soft, hard);
  return {padded_to_most(node, kept[0]), padded_to_most(node, with_shape(kept[1], kept[0].shape())),
          size_as(node.graph(), kept[0].dim(0), DType::i32)};
}

/// Suppresses within each class, and then takes the best boxes of each image.
Values suppress_by_class(const TfNode& node) {
  Graph& graph = node.graph();
  const Value scores = move_axis(node.input_of_rank(1, 3), 2, 1);
  const Size& batch = scores.dim(0);
  const Size& classes = scores.dim(1);
  const Size& count = scores.dim(2);
  const Value given = node.input_of_rank(0, 4);
  const Value boxes =
      broadcast_to(move_axis(with_shape(given, {batch, count, given.dim(2), 4}), 2, 1),
                   {batch, classes, count, 4});
  const Value sets = reshape(scores, {batch * classes, count});
  const Values kept = kept_boxes(reshape(boxes, {batch * classes, count, 4}), sets,
                                 node.scalar_input(2), node.scalar_input(4), node.scalar_input(5));

  Size most = node.integer_input(3).size();
  if (node.flag("pad_per_class")) most = min(most, node.integer_input(2).size() * classes);
  const auto by_image = [&](Value x, const Shape& rest, double fill) {
    return pad_axis(reshape(x, joined({batch, classes * count}, rest)), fill, 1, 0, most);
  };
  const Value survivors =
      scatter(full(graph, sets.type(), -kInfinity), gather(sets, kept, 0, false), kept, 0, false);
  const Values best = top_k(by_image(survivors, {}, -kInfinity), 1, most, false);
  const Value is_valid = best[0] > -kInfinity;
  Value chosen = gather(by_image(boxes, {4}, 0), {index_along(best[1], 0), best[1]}, 0, false);
  if (node.flag("clip_boxes", true)) chosen = clamp(chosen, 0, 1);
  return {select(unsqueeze(is_valid, {-1}), chosen, 0), select(is_valid, best[0], 0),
          select(is_valid, cast(best[1] / size_value(graph, count), DType::f32), 0),
          reduce(cast(is_valid, DType::i32), Op::add, {1})};
}

}  // namespace

Rules detection_rules() {
  return {
      {"CombinedNonMaxSuppression", suppress_by_class,
       "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
      {"CropAndResize", crop_and_resize},
      {"CropAndResizeGradBoxes", crop_boxes_gradient},
      {"CropAndResizeGradImage", crop_image_gradient},
      {"NonMaxSuppression", suppress},
      {"NonMaxSuppressionV2", suppress},
      {"NonMaxSuppressionV3", suppress},
      {"NonMaxSuppressionV4", suppress_and_count, "selected_indices valid_outputs"},
      {"NonMaxSuppressionV5", suppress_with_scores,
       "selected_indices selected_scores valid_outputs"},
  };
}

}  // namespace brz::tf
