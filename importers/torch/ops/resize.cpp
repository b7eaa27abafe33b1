// Ops that make each output from a few inputs on each axis: interpolation, adaptive average pools
// and their gradients.
#include "formulas/images/interpolation.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

bool is_named(const AtenNode& node, std::string_view part) {
  return node.op().find(part) != std::string_view::npos;
}

int64_t space_rank(const AtenNode& node) { return node.op()[node.op().find_first_of("123")] - '0'; }

/// How one axis of the op's input becomes that of its output.
class Resizing {
 public:
  /// `number` counts among the spatial axes.
  Resizing(const AtenNode& node, int64_t number, Size from, Size to)
      : node_(node), from_(std::move(from)), to_(std::move(to)) {
    constexpr std::array kScales = {"scales_d", "scales_h", "scales_w"};
    const char* own = space_rank(node) == 1 ? "scales" : kScales[number + 3 - space_rank(node)];
    if (node.has(own) && node.real(own) > 0) factor_ = node.real(own);
    if (node.has("scale_factors")) factor_ = node.reals("scale_factors").at(number);
  }

  /// How many outputs repeat each input, if that is all that happens.
  std::optional<int64_t> repetitions() const {
    const int64_t count = estimate(to_) / std::max<int64_t>(estimate(from_), 1);
    const bool repeats = count >= 1 && to_ == from_ * count && factor_.value_or(count) == count;
    return repeats && (count == 1 || is_named(node_, "nearest")) ? std::optional(count)
                                                                 : std::nullopt;
  }

  /// How many inputs each output averages, if they do not overlap.
  std::optional<Size> members() const {
    const Size count = floor_div(from_, to_);
    return is_named(node_, "pool") && to_ != 0 && count * to_ == from_ ? std::optional(count)
                                                                       : std::nullopt;
  }

  AxisTaps taps() const {
    if (is_named(node_, "pool")) return pooled();
    if (is_named(node_, "_aa")) return antialiased();
    if (is_named(node_, "nearest")) {
      const Value position = (outputs() + (is_named(node_, "exact") ? 0.5 : 0)) * scale();
      return {clamped_index(floor(position), from_), full(graph(), position.type(), 1)};
    }
    const bool is_cubic = is_named(node_, "cubic");
    Value position =
        node_.flag("align_corners") ? outputs() * scale() : (outputs() + 0.5) * scale() - 0.5;
    if (!is_cubic) position = maximum(position, 0);
    const Value steps = cast(count_to(graph(), is_cubic ? 4 : 2), dtype()) - (is_cubic ? 1 : 0);
    const Value distance = abs(position - floor(position) - steps);
    return {clamped_index(floor(position) + steps, from_),
            is_cubic ? cubic_weight(distance, -0.75) : 1 - distance};
  }

 private:
  Graph& graph() const { return node_.graph(); }
  /// PyTorch finds the positions in the precision of the elements.
  DType dtype() const { return node_.dtype() == DType::f64 ? DType::f64 : DType::f32; }
  Value outputs() const { return iota(graph(), {dtype(), {to_, 1}}, 0); }

  Value scale() const {
    const Value from = size_as(graph(), from_, dtype());
    const Value to = size_as(graph(), to_, dtype());
    if (node_.flag("align_corners")) return select(to > 1, (from - 1) / (to - 1), 0);
    return factor_ ? scalar(graph(), dtype(), 1 / *factor_) : from / to;
  }

  AxisTaps pooled() const {
    const Value output = iota(graph(), {DType::i64, {to_, 1}}, 0);
    const Value from = size_value(graph(), from_);
    const Value to = size_value(graph(), to_);
    const Value first = output * from / to;
    const Value end = ((output + 1) * from + to - 1) / to;
    const Value inputs = first + count_to(graph(), ceil_div(from_, max(to_, 1)) + 1);
    return {clamped_index(inputs, from_), select(inputs < end, 1 / cast(end - first, dtype()), 0)};
  }

  /// The filter is as much wider as the axis shrinks.
  AxisTaps antialiased() const {
    const bool is_cubic = is_named(node_, "cubic");
    const Value stretch = maximum(scale(), 1);
    const Value support = stretch * (is_cubic ? 2 : 1);
    const Value center = (outputs() + 0.5) * scale();
    const Size count = node_.evaluated_size(cast(apply(Op::ceil, support), DType::i64) * 2 + 1);
    const Value inputs =
        maximum(floor(center - support + 0.5), 0) + cast(count_to(graph(), count), dtype());
    const Value distance = abs((inputs - center + 0.5) / stretch);
    const Value weights =
        select(inputs < size_as(graph(), from_, dtype()),
               is_cubic ? cubic_weight(distance, -0.5) : maximum(1 - distance, 0), 0);
    return {clamped_index(inputs, from_), weights / reduce(weights, Op::add, {1}, true)};
  }

  const AtenNode& node_;
  Size from_;
  Size to_;
  std::optional<double> factor_;
};

/// `x` with one axis split into runs of that many.
Value in_runs(Value x, int64_t axis, const Size& runs, const Size& count) {
  Shape split = x.shape();
  split[axis] = count;
  split.insert(split.begin() + axis, runs);
  return reshape(x, split);
}

Value resized(const AtenNode& node) {
  const bool is_nearest = is_named(node, "nearest");
  if (!is_nearest && !is_float(node.dtype())) fail_unsupported("Braze interpolates only floats");
  Value x = is_nearest ? node.input(0) : node.operand(0);
  const int64_t first = x.rank() - space_rank(node);
  for (int64_t axis = x.rank() - 1; axis >= first; --axis) {
    const Size to = node.shape()[axis];
    const Resizing how(node, axis - first, x.dim(axis), to);
    if (const std::optional<int64_t> count = how.repetitions()) {
      x = repeat(x, axis, *count);
    } else if (const std::optional<Size> members = how.members()) {
      x = mean(in_runs(x, axis, to, *members), {axis + 1}, false);
    } else {
      x = is_nearest ? pick(x, axis, flattened(how.taps().indices)) : how.taps().apply(x, axis);
    }
  }
  return x;
}

Value resize_gradient(const AtenNode& node) {
  Value gradient = node.operand(0);
  const int64_t first = gradient.rank() - space_rank(node);
  for (int64_t axis = first; axis < gradient.rank(); ++axis) {
    const Size from = node.shape()[axis];
    const Resizing how(node, axis - first, from, gradient.dim(axis));
    if (const std::optional<int64_t> count = how.repetitions()) {
      gradient = reduce(in_runs(gradient, axis, from, *count), Op::add, {axis + 1});
    } else {
      const auto as_size = [&](Value value) { return node.evaluated_size(value); };
      gradient = how.taps().transposed(from, as_size).apply(gradient, axis);
    }
  }
  return gradient;
}

}  // namespace

Rules resize_rules() {
  return {
      {"adaptive_avg_pool1d _adaptive_avg_pool2d _adaptive_avg_pool3d upsample_nearest1d "
       "upsample_nearest2d upsample_nearest2d.vec upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
       "upsample_bilinear2d.vec upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa "
       "_upsample_bicubic2d_aa",
       resized},
      {"_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward upsample_nearest1d_backward "
       "upsample_nearest2d_backward upsample_nearest3d_backward _upsample_nearest_exact1d_backward "
       "_upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward "
       "upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward "
       "upsample_bicubic2d_backward _upsample_bilinear2d_aa_backward "
       "_upsample_bicubic2d_aa_backward",
       resize_gradient},
  };
}

}  // namespace brz::aten
