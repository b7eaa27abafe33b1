#include "importers/tensorflow/ops/networks/window.h"

#include <algorithm>

#include "formulas/formulas.h"

namespace brz::tf {
namespace {

bool are_within(const Ints& list, int64_t least) {
  return std::ranges::all_of(
      list, [&](int64_t value) { return value >= least && value <= kMaxSymbolValue; });
}

void pad_explicitly(const TfNode& node, Sliding& sliding) {
  const Ints pairs = node.integers("explicit_paddings", {});
  const int64_t rank = std::ssize(sliding.strides) + 2;
  if (std::ssize(pairs) != 2 * rank || !are_within(pairs, 0)) {
    fail_invalid("'explicit_paddings' is [{}], but must be {} numbers of at least 0", join(pairs),
                 2 * rank);
  }
  for (const int64_t side : {0, 1}) {
    Shape amounts;
    for (int64_t axis = 0; axis < rank; ++axis) amounts.emplace_back(pairs[(2 * axis) + side]);
    amounts = Format(node).channels_last(amounts);
    if (amounts.front() != 0 || amounts.back() != 0) {
      fail_invalid("'explicit_paddings' is [{}], but cannot pad the batch or the channels",
                   join(pairs));
    }
    (side == 0 ? sliding.low : sliding.high) = sub_shape(amounts, 1, rank - 1);
  }
}

}  // namespace

Format::Format(const TfNode& node) {
  const std::string_view name = node.choice(
      "data_format", {"NHWC", "NDHWC", "CHANNELS_LAST", "NCHW", "NCDHW", "CHANNELS_FIRST"});
  channels_first_ = name.starts_with("NC") || name == "CHANNELS_FIRST";
}

Shape Format::channels_last(Shape list) const {
  if (channels_first_) std::rotate(list.begin() + 1, list.begin() + 2, list.end());
  return list;
}

int64_t image_rank(const TfNode& node) {
  return node.op().find("3D") == std::string_view::npos ? 4 : 5;
}

Value image_input(const TfNode& node, int64_t index) {
  return Format(node).channels_last(node.input_of_rank(index, image_rank(node)));
}

Shape with_image_rank(const TfNode& node, int64_t index, Shape sizes) {
  if (std::ssize(sizes) == image_rank(node)) return sizes;
  fail_invalid("{} is [{}], but must be {} sizes", node.input_role(index), join(sizes),
               image_rank(node));
}

Ints per_axis(const TfNode& node, std::string_view name, const Ints& list, int64_t rank) {
  if (std::ssize(list) != rank || !are_within(list, 1)) {
    fail_invalid("'{}' is [{}], but must be {} positive numbers", name, join(list), rank);
  }
  return Format(node).channels_last(list);
}

Ints spatial_part(std::string_view name, const Ints& list) {
  if (list.front() != 1 || list.back() != 1) {
    fail_invalid("'{}' must be 1 for the batch and the channels, not {} and {}", name, list.front(),
                 list.back());
  }
  return {list.begin() + 1, list.end() - 1};
}

Ints spatial_attribute(const TfNode& node, std::string_view name, int64_t rank) {
  return spatial_part(name, per_axis(node, name, node.integers(name, Ints(rank, 1)), rank));
}

Windows windows_of(const TfNode& node, const Shape& space, const Shape& window, const Ints& strides,
                   const Ints& dilations) {
  const Shape none(space.size(), 0);
  Sliding sliding{strides, dilations, none, none};
  const std::string_view padding = node.choice("padding", {"VALID", "SAME", "EXPLICIT"});
  if (padding == "EXPLICIT") pad_explicitly(node, sliding);
  Shape places = window_places(space, window, sliding);
  if (padding == "SAME") {
    pad_to_same(sliding, space, window);
    for (size_t i = 0; i < space.size(); ++i) places[i] = ceil_div(space[i], strides[i]);
  }
  for (const Size& count : places) {
    require_nonnegative(
        node.graph(), count,
        fmt::format("the window [{}] is larger than the image [{}]", join(window), join(space)));
  }
  return {window, sliding, space, places};
}

}  // namespace brz::tf
