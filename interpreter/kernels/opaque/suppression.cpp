#include <algorithm>
#include <utility>

#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {
namespace {

template <class T>
struct Box {
  explicit Box(const T* corners)
      : top(std::min(corners[0], corners[2])),
        bottom(std::max(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        right(std::max(corners[1], corners[3])) {}

  T area() const { return (bottom - top) * (right - left); }

  T top;
  T bottom;
  T left;
  T right;
};

template <class T>
T intersection_over_union(const Box<T>& a, const Box<T>& b) {
  const T height = std::min(a.bottom, b.bottom) - std::max(a.top, b.top);
  const T width = std::min(a.right, b.right) - std::max(a.left, b.left);
  if (height <= 0 || width <= 0) return 0;
  const T shared = height * width;
  return shared / (a.area() + b.area() - shared);
}

/// The boxes that one class keeps. Overlaps are computed in the operands' type: in a wider one, an
/// overlap that equals the limit could land above it.
template <class T>
Ints keep_boxes(const Call& call, const Tensor& boxes, const Tensor& scores, int64_t row,
                Poller& poller) {
  const int64_t count = scores.dims()[2];
  const T* corners = boxes.elements<T>() + row / scores.dims()[1] * count * 4;
  const T* score = scores.elements<T>() + row * count;
  const int64_t most = call.operand(2).int_at(0);
  const auto overlap_limit = static_cast<T>(call.operand(3).double_at(0));
  const auto score_limit = static_cast<T>(call.operand(4).double_at(0));

  // A heap, since few of the candidates may be looked at. Of equal scores the earlier is on top.
  std::vector<std::pair<T, int64_t>> candidates;
  poller.for_each(0, count, [&](int64_t i) {
    if (score[i] > score_limit) candidates.emplace_back(score[i], -i);
  });
  std::ranges::make_heap(candidates, poller.counting());
  Ints kept;
  std::vector<Box<T>> kept_boxes;
  while (!candidates.empty() && std::ssize(kept) < most) {
    poller.count(std::ssize(kept));
    std::ranges::pop_heap(candidates, poller.counting());
    const int64_t index = -candidates.back().second;
    candidates.pop_back();
    const Box<T> box(corners + index * 4);
    const auto hides_it = [&](const Box<T>& other) {
      return intersection_over_union(box, other) > overlap_limit;
    };
    if (std::ranges::any_of(kept_boxes, hides_it)) continue;
    kept.push_back(index);
    kept_boxes.push_back(box);
  }
  return kept;
}

}  // namespace

Tensor non_max_suppression(const Call& call) {
  const Tensor boxes = widen(call.operand(0), call.context);
  const Tensor scores = widen(call.operand(1), call.context);
  const int64_t classes = scores.dims()[1];
  const auto keep = boxes.dtype() == DType::f32 ? keep_boxes<float> : keep_boxes<double>;
  std::vector<Ints> kept(scores.count() == 0 ? 0 : scores.dims()[0] * classes);
  parallel_items(
      call.context, std::ssize(kept), 16 * scores.dims()[2],
      [&](int64_t row, Poller& poller) { kept[row] = keep(call, boxes, scores, row, poller); });

  int64_t count = 0;
  for (const Ints& of_class : kept) count += std::ssize(of_class);
  call.sizes.set(call.node.defines.front(), count);
  Tensor result = call.allocate_result();
  auto* out = result.elements<int64_t>();
  for (int64_t row = 0; row < std::ssize(kept); ++row) {
    for (const int64_t box : kept[row]) {
      *out++ = row / classes;
      *out++ = row % classes;
      *out++ = box;
    }
  }
  return result;
}

}  // namespace brz::kernels
