// Ops that sample images at computed positions.
#include "formulas/images/sampling.h"

#include "formulas/formulas.h"
#include "formulas/images/windows.h"
#include "importers/onnx/rules.h"

namespace brz::onnx {
namespace {

using Border = Sampler::Border;
using Filter = Sampler::Filter;

Sampler grid_sampler(const OnnxNode& node) {
  const std::string_view mode =
      node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  Sampler sampler;
  if (mode == "nearest") sampler.filter = Filter::nearest;
  if (mode.ends_with("cubic")) sampler.filter = Filter::cubic;
  if (padding == "border") sampler.border = Border::nearest;
  if (padding == "reflection") {
    sampler.border =
        node.flag("align_corners") ? Border::mirror_at_centers : Border::mirror_at_edges;
  }
  return sampler;
}

Value grid_sample(const OnnxNode& node) {
  const Value image = node.input_of_min_rank(0, 3);
  const int64_t rank = image.rank() - 2;
  const DType dtype = is_float(image.dtype()) ? accumulator_dtype(image.dtype()) : DType::f64;
  const Value given = cast(node.input_of_rank(1, image.rank()), dtype);
  const Value grid = with_shape(given, image_shape(image.dim(0), space_of(given), rank));
  return cast(sample_grid(cast(image, dtype), grid, node.flag("align_corners"), grid_sampler(node)),
              image.dtype());
}

Value affine_grid(const OnnxNode& node) {
  const Shape size = node.shape_input(1);
  const int64_t rank = std::ssize(size) - 2;
  if (rank < 1) fail_invalid("[{}] is not the size of a batch of images", join(size));
  const Value theta = widen(with_shape(node.input(0), {size[0], rank, rank + 1}));
  const auto column = [&](int64_t index) {
    return unsqueeze(take(theta, 2, index), axes_between(1, rank + 1));
  };
  Value grid = column(rank);
  for (int64_t i = 0; i < rank; ++i) {
    const Value count = size_as(node.graph(), size[i + 2], theta.dtype());
    const Value centered = iota(node.graph(), {theta.dtype(), {size[i + 2]}}, 0) * 2 + 1 - count;
    const Value coordinates =
        centered / (node.flag("align_corners") ? maximum(count - 1, 1) : count);
    grid = grid + column(rank - 1 - i) * along_axis(coordinates, i + 1, rank + 2);
  }
  return cast(grid, node.input(0).dtype());
}

/// The samples along one axis of each region. All broadcast to
/// `[regions, rows, columns, samples in a row's bin, samples in a column's bin]`.
struct RegionAxis {
  Value positions;
  Value count;      // of the samples in each of a region's bins
  Value is_sample;  // every region gets as many places as the largest needs
  Value is_inside;
};

RegionAxis region_axis(const OnnxNode& node, int64_t axis, std::string_view bin_count) {
  Graph& graph = node.graph();
  const Value boxes = widen(node.input_of_rank(1, 2));
  const DType dtype = boxes.dtype();
  const bool is_centered =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto corner = [&](int64_t index) {
    return along_axis(take(boxes, 1, index), 0, 5) * node.real("spatial_scale", 1) -
           (is_centered ? 0.5 : 0);
  };
  const Value start = corner(1 - axis);
  const Value extent = corner(3 - axis) - start;
  const int64_t bins = node.integer(bin_count, 1);
  const Value bin = (is_centered ? extent : maximum(extent, 1)) / bins;

  const int64_t ratio = node.integer("sampling_ratio", 0);
  const Value count = ratio > 0 ? size_as(graph, ratio, dtype) : maximum(apply(Op::ceil, bin), 0);
  const Size most = ratio > 0 ? ratio : to_size(maximum(reduce(count, Op::max, all_axes(5)), 1));
  const Value place = along_axis(iota(graph, {dtype, {most}}, 0), 3 + axis, 5);
  const Value positions = start + along_axis(iota(graph, {dtype, {bins}}, 0), 1 + axis, 5) * bin +
                          (place + 0.5) * bin / maximum(count, 1);
  const Value size = size_as(graph, node.input(0).dim(2 + axis), dtype);
  return {clamp(positions, 0, size - 1), count, place < count,
          (positions >= -1) & (positions <= size)};
}

Value roi_align(const OnnxNode& node) {
  const Value image = move_axis(widen(node.input_of_rank(0, 4)), 1, -1);
  const RegionAxis rows = region_axis(node, 0, "output_height");
  const RegionAxis columns = region_axis(node, 1, "output_width");
  const Op combine = node.choice("mode", {"avg", "max"}) == "avg" ? Op::add : Op::max;
  const Value samples =
      sample(image, {along_axis(cast(node.input(2), DType::i64), 0, 5)},
             {rows.positions, columns.positions}, {Filter::linear, Border::nearest, combine});
  const auto both = [](Value a, Value b) { return unsqueeze(a & b, {-1}); };
  const Value terms = select(both(rows.is_sample, columns.is_sample),
                             select(both(rows.is_inside, columns.is_inside), samples, 0),
                             combine == Op::add ? 0 : -kInfinity);
  const Value pooled = reduce(terms, combine, {3, 4}, true);
  const Value count = unsqueeze(rows.count * columns.count, {-1});
  const Value result = select(count > 0, combine == Op::add ? pooled / count : pooled, 0);
  return move_axis(cast(squeeze(result, {3, 4}), node.input(0).dtype()), -1, 1);
}

/// The pixels of each bin along one axis, shaped like the members of a RegionAxis.
struct BinPixels {
  Value positions;  // a bin that is smaller than the largest repeats its last pixel
  Value is_empty;
};

BinPixels bin_pixels(const OnnxNode& node, Value boxes, int64_t axis, int64_t bins) {
  Graph& graph = node.graph();
  const auto corner = [&](int64_t index) {
    const Value exact = along_axis(take(boxes, 1, index), 0, 5) * node.real("spatial_scale", 1);
    return apply(Op::sign, exact) * floor(abs(exact) + 0.5);
  };
  const Value start = corner(2 - axis);
  const Value extent = maximum(corner(4 - axis) - start + 1, 1) / bins;
  const Value bin = along_axis(iota(graph, {boxes.dtype(), {bins}}, 0), 1 + axis, 5);
  const auto pixel = [&](Value offset) {
    return clamp(cast(start + offset, DType::i64), 0,
                 size_value(graph, node.input(0).dim(2 + axis)));
  };
  const Value first = pixel(floor(bin * extent));
  const Value end = pixel(apply(Op::ceil, (bin + 1) * extent));
  const Size most = to_size(maximum(reduce(end - first, Op::max, all_axes(5)), 1));
  const Value place = along_axis(count_to(graph, most), 3 + axis, 5);
  return {maximum(minimum(first + place, end - 1), 0), end <= first};
}

Value max_roi_pool(const OnnxNode& node) {
  const Value image = move_axis(node.input_of_rank(0, 4), 1, -1);
  const Value boxes = with_shape(widen(node.input_of_rank(1, 2)), {node.input(1).dim(0), 5});
  const Ints bins = node.integers("pooled_shape");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1) {
    fail_invalid("pooled_shape is [{}], but must be two positive sizes", join(bins));
  }
  const BinPixels rows = bin_pixels(node, boxes, 0, bins[0]);
  const BinPixels columns = bin_pixels(node, boxes, 1, bins[1]);
  const Value batch = along_axis(cast(take(boxes, 1, 0), DType::i64), 0, 5);
  const Value pixels = gather(image, {batch, rows.positions, columns.positions}, 0, false);
  const Value pooled = select(unsqueeze(rows.is_empty | columns.is_empty, {-1}), 0,
                              reduce(pixels, Op::max, {3, 4}, true));
  return move_axis(squeeze(pooled, {3, 4}), -1, 1);
}

}  // namespace

Rules sampling_rules() {
  return {
      {"AffineGrid", affine_grid},
      {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool},
      {"RoiAlign", roi_align},
  };
}

}  // namespace brz::onnx
