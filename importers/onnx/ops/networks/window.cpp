#include "importers/onnx/ops/networks/window.h"

#include <algorithm>

#include "formulas/formulas.h"

namespace brz::onnx {

Ints window_attribute(const OnnxNode& node, std::string_view name, int64_t count, int64_t least) {
  Ints values = node.integers(name, Ints(count, least));
  const auto is_possible = [&](int64_t value) {
    return value >= least && value <= kMaxSymbolValue;
  };
  if (std::ssize(values) != count || !std::ranges::all_of(values, is_possible)) {
    fail_invalid("'{}' is [{}], but must be {} numbers of at least {}", name, join(values), count,
                 least);
  }
  return values;
}

std::string_view auto_pad(const OnnxNode& node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Sliding explicit_sliding(const OnnxNode& node, int64_t rank) {
  const Shape pads = auto_pad(node) == "NOTSET"
                         ? to_shape(window_attribute(node, "pads", 2 * rank, 0))
                         : Shape(2 * rank, 0);
  return {window_attribute(node, "strides", rank, 1), window_attribute(node, "dilations", rank, 1),
          sub_shape(pads, 0, rank), sub_shape(pads, rank, 2 * rank)};
}

Sliding window_sliding(const OnnxNode& node, const Shape& space, const Shape& window) {
  Sliding sliding = explicit_sliding(node, std::ssize(space));
  if (auto_pad(node).starts_with("SAME")) {
    pad_to_same(sliding, space, window, auto_pad(node) == "SAME_LOWER");
  }
  return sliding;
}

Shape spatial_shape(Value x) { return sub_shape(x.shape(), 2, x.rank()); }

Value convolve_to_channels_last(const OnnxNode& node, Value x, Value weights, DType dtype) {
  const Sliding sliding = window_sliding(node, spatial_shape(x), spatial_shape(weights));
  Ints order = axes_between(2, weights.rank());
  order.insert(order.end(), {1, 0});
  const Value pixels = cast(move_axis(x, 1, -1), dtype);
  const Value taps = cast(transpose(weights, order), dtype);
  const Value result = conv(pixels, taps, sliding, node.integer("group", 1));
  if (!auto_pad(node).starts_with("SAME")) return result;
  // The sizes are these already, but symbolic padding hides that.
  Shape shape = result.shape();
  for (int64_t i = 0; i < x.rank() - 2; ++i)
    shape[i + 1] = ceil_div(x.dim(i + 2), sliding.strides[i]);
  return reshape(result, shape);
}

}  // namespace brz::onnx
