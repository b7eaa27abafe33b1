#include <algorithm>
#include <span>

#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/opaque/ranking.h"
#include "interpreter/kernels/opaque/wide_vectors.h"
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

/// Boxes, a lane for each.
template <class T>
struct alignas(kVectorBytes) BoxGroup {
  typename Lanes<T>::Vector top;
  typename Lanes<T>::Vector bottom;
  typename Lanes<T>::Vector left;
  typename Lanes<T>::Vector right;
  typename Lanes<T>::Vector area;
};

/// Whether the intersection over union with any of the boxes is above the limit. It is computed in
/// the operands' type: in a wider one, an overlap that equals the limit could land above it.
template <class T>
[[gnu::always_inline]] inline bool overlaps_any(Box<T> box, std::span<const BoxGroup<T>> groups,
                                                T limit) {
  using Vector = typename Lanes<T>::Vector;
  const Vector zero = {};
  const BoxGroup<T> own = {box.top - zero, box.bottom - zero, box.left - zero, box.right - zero,
                           box.area() - zero};
  for (const BoxGroup<T>& other : groups) {
    const Vector height = (other.bottom < own.bottom ? other.bottom : own.bottom) -
                          (own.top < other.top ? other.top : own.top);
    const Vector width = (other.right < own.right ? other.right : own.right) -
                         (own.left < other.left ? other.left : own.left);
    const Vector shared = height * width;
    const auto is_apart = (height <= 0) | (width <= 0);
    const auto hides = (is_apart ? zero : shared / (own.area + other.area - shared)) > limit;
    KeyOf<T> any = 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < Lanes<T>::kCount; ++lane) any |= hides[lane];
    if (any != 0) return true;
  }
  return false;
}

template <class T>
class KeptBoxes {
 public:
  /// The box also fills the lanes after its own, so that every lane holds one that was kept.
  void add(const Box<T>& box) {
    const int first_lane = static_cast<int>(count_++ % Lanes<T>::kCount);
    BoxGroup<T>& group = first_lane == 0 ? groups_.emplace_back() : groups_.back();
    for (int lane = first_lane; lane < Lanes<T>::kCount; ++lane) {
      group.top[lane] = box.top;
      group.bottom[lane] = box.bottom;
      group.left[lane] = box.left;
      group.right[lane] = box.right;
      group.area[lane] = box.area();
    }
  }

  bool hide(const Box<T>& box, T limit) const {
    return with_wide_vectors<overlaps_any<T>>(box, std::span(groups_), limit);
  }

 private:
  std::vector<BoxGroup<T>> groups_;
  int64_t count_ = 0;
};

/// Writes the positions of the scores above the limit, and gives the end of what it wrote.
template <class T>
[[gnu::always_inline]] inline int64_t* find_above(T limit, const T* scores, int64_t begin,
                                                  int64_t end, int64_t* positions) {
  for (; begin + kMaskBits <= end; begin += kMaskBits) {
    for (uint32_t hits = mask_above(limit, scores + begin); hits != 0; hits &= hits - 1)
      *positions++ = begin + std::countr_zero(hits);
  }
  for (; begin < end; ++begin) {
    if (scores[begin] > limit) *positions++ = begin;
  }
  return positions;
}

/// The highest score has the smallest key.
template <class T, class Key>
[[gnu::always_inline]] inline void read_score_keys(const T* scores, const int64_t* positions,
                                                   int64_t count, Key* keys) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) keys[i] = ~key_of(scores[positions[i]]);
}

/// Chooses among the boxes of one class.
template <class T, class Key>
class Suppression {
 public:
  Suppression(const Call& call, const Tensor& boxes, const Tensor& scores, int64_t row)
      : count_(scores.dims()[2]),
        corners_(boxes.elements<T>() + (row / scores.dims()[1] * count_ * 4)),
        scores_(scores.elements<T>() + (row * count_)),
        most_(call.operand(2).int_at(0)),
        overlap_limit_(static_cast<T>(call.operand(3).double_at(0))),
        score_limit_(static_cast<T>(call.operand(4).double_at(0))) {}

  /// Few of the candidates may be looked at, so it ranks the best ones, and more when they run out.
  Ints keep_boxes(Ranking<Key>& ranking) const {
    constexpr int64_t kFewestRanked = 64;
    constexpr int64_t kGrowth = 8;
    if (most_ <= 0) return {};
    Scratch<int64_t> positions;
    int64_t* last = positions.reserve(count_);
    ranking.passes().in_order(count_, [&](int64_t begin, int64_t end) {
      last = with_wide_vectors<find_above<T>>(score_limit_, scores_, begin, end, last);
    });
    const int64_t candidates = last - positions.data();
    const auto read = [&](int64_t begin, int64_t end, Key* keys) {
      with_wide_vectors<read_score_keys<T, Key>>(scores_, positions.data() + begin, end - begin,
                                                 keys);
    };
    Ints kept;
    KeptBoxes<T> kept_boxes;
    int64_t wanted = std::max(2 * std::min(most_, candidates), kFewestRanked);
    for (int64_t seen = 0; seen < candidates; wanted *= kGrowth) {
      const auto best = ranking.smallest(candidates, std::min(wanted, candidates), read);
      for (; seen < std::ssize(best); ++seen) {
        ranking.passes().poller().count(1 + std::ssize(kept));
        const int64_t index = positions.data()[best[seen].position];
        const Box<T> box(corners_ + (index * 4));
        if (kept_boxes.hide(box, overlap_limit_)) continue;
        kept.push_back(index);
        if (std::ssize(kept) == most_) return kept;
        kept_boxes.add(box);
      }
    }
    return kept;
  }

 private:
  int64_t count_;
  const T* corners_;
  const T* scores_;
  int64_t most_;
  T overlap_limit_;
  T score_limit_;
};

/// The boxes that each class of each batch keeps.
template <class T>
std::vector<Ints> keep_boxes(const Call& call, const Tensor& boxes, const Tensor& scores) {
  const int64_t count = scores.dims()[2];
  std::vector<Ints> kept(scores.count() == 0 ? 0 : scores.count() / count);
  with_key_type<T>(count, [&]<class Key>(Key) {
    rank_rows<Key>(call.context, std::ssize(kept), 16 * count, /*shares_row=*/kept.size() == 1,
                   [&](int64_t row, Ranking<Key>& ranking) {
                     kept[row] = Suppression<T, Key>(call, boxes, scores, row).keep_boxes(ranking);
                   });
  });
  return kept;
}

}  // namespace

Tensor non_max_suppression(const Call& call) {
  const Tensor boxes = widen(call.operand(0), call.context);
  const Tensor scores = widen(call.operand(1), call.context);
  const int64_t classes = scores.dims()[1];
  const std::vector<Ints> kept = boxes.dtype() == DType::f32
                                     ? keep_boxes<float>(call, boxes, scores)
                                     : keep_boxes<double>(call, boxes, scores);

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
