// Ops that choose elements by their values.
#include <limits>

#include "formulas/formulas.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

/// The order is left open with `sorted = 0`, so the sorted one serves.
Values top_elements(const OnnxNode& node) {
  const Value x = node.input_of_min_rank(0, 1);
  const Size count = node.opset() < 10 ? Size(node.integer("k")) : node.integer_input(1).size();
  return top_k(x, node.axis(-1, x.rank()), count, !node.flag("largest", true));
}

Values distinct_elements(const OnnxNode& node) {
  const Value x = node.has("axis") ? node.input(0) : flattened(node.input(0));
  const int64_t axis = node.axis(0, x.rank());
  Values results = unique(move_axis(x, axis, 0), node.flag("sorted", true));
  results.front() = move_axis(results.front(), 0, axis);
  return results;
}

Value corners_around_centers(Value boxes) {
  const Value center = slice_axis(boxes, 2, 0, 2);
  const Value reach = slice_axis(boxes, 2, 2, 2) / 2;
  return concat({center - reach, center + reach}, 2);
}

Value suppress_boxes(const OnnxNode& node) {
  const Value given = node.input_of_rank(0, 3);
  const Value boxes = with_shape(given, {given.dim(0), given.dim(1), 4});
  const auto limit = [&](int64_t index, DType dtype, double fallback) {
    return node.has_input(index) ? node.scalar_input(index) : scalar(node.graph(), dtype, fallback);
  };
  const Value overlap_limit = limit(3, boxes.dtype(), 0);
  check((overlap_limit >= 0) & (overlap_limit <= 1), "iou_threshold must be between 0 and 1");
  Value scores = node.input_of_rank(1, 3);
  // Without a threshold, even a score of minus infinity is a candidate.
  if (!node.has_input(4)) scores = maximum(scores, std::numeric_limits<float>::lowest());
  return non_max_suppression(node.flag("center_point_box") ? corners_around_centers(boxes) : boxes,
                             scores, limit(2, DType::i64, 0), overlap_limit,
                             limit(4, boxes.dtype(), -kInfinity));
}

}  // namespace

Rules selection_rules() {
  return {
      {"NonMaxSuppression", suppress_boxes},
      {"TopK", top_elements},
      {"Unique", distinct_elements},
  };
}

}  // namespace brz::onnx
