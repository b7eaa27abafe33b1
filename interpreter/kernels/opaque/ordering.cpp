// The ops that sort: top_k and unique.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/opaque/strings.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {
namespace {

/// Keys are in the order of their elements, so that one sort serves every element type. Both zeros
/// have one key, and every NaN has the largest.
template <class T>
uint64_t key_of(T element) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(element)) return std::numeric_limits<uint64_t>::max();
    const auto bits = std::bit_cast<uint64_t>(element == 0 ? 0.0 : double{element});
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<uint64_t>(int64_t{element}) ^ kSign;
  } else {
    return element;
  }
}

/// Sets `keys` to those of `count` elements of a widened tensor, `step` apart.
void read_keys(const Tensor& x, int64_t first, int64_t step, int64_t count,
               std::vector<uint64_t>& keys, Poller& poller) {
  keys.clear();
  keys.reserve(count);
  with_type(x.dtype(), [&]<class T>(T) {
    const T* elements = x.elements<T>() + first;
    poller.for_each(0, count, [&](int64_t i) { keys.push_back(key_of(elements[i * step])); });
  });
}

using Ranked = std::pair<uint64_t, int64_t>;  // a key and its position

/// Leaves the `count` smallest keys in `best`, in order. Each is first xor-ed with `flip`.
void find_smallest(std::span<const uint64_t> keys, uint64_t flip, int64_t count,
                   std::vector<Ranked>& best, Poller& poller) {
  const auto trim = [&] {
    std::ranges::nth_element(best, best.begin() + (count - 1), poller.counting());
    best.resize(count);
  };
  // Trimming only after as many candidates again keeps the work linear in the number of keys.
  const int64_t capacity = 2 * count + 32;
  std::optional<uint64_t> bar;
  best.clear();
  best.reserve(std::min(capacity, std::ssize(keys)));
  poller.for_each(0, std::ssize(keys), [&](int64_t i) {
    const uint64_t key = keys[i] ^ flip;
    if (bar && key >= *bar) return;
    best.emplace_back(key, i);
    if (std::ssize(best) == capacity) {
      trim();
      bar = best.back().first;
    }
  });
  trim();
  std::ranges::sort(best, poller.counting());
}

/// Slices that are equal, as a range of the sorted order.
struct Group {
  int64_t first_slice;
  int64_t begin;
  int64_t end;
};

/// The operand of `unique`, as numbers. To be told apart, texts need no order.
Tensor comparable(const Call& call) {
  const Tensor& x = call.operand(0);
  if (x.dtype() != DType::string) return widen(x, call.context);
  if (call.node.integer("sorted") != 0) return text_ranks(x, call.context);
  return Tensor::borrow(DType::u64, x.dims(), x.data(), x.owner());
}

Tensor allocate_indices(int64_t count) { return Tensor::allocate(DType::i64, {count}); }

}  // namespace

Results top_k(const Call& call) {
  const Tensor values = call.allocate_result();
  const Tensor positions = Tensor::allocate(DType::i64, values.dims());
  if (values.count() == 0) return {values, {positions}};
  const Tensor& x = call.operand(0);
  const Tensor wide = widen(x, call.context);
  const int64_t axis = call.node.integer("axis");
  const AxisSplit split(x.dims(), axis);
  const int64_t count = values.dims()[axis];
  const uint64_t flip = call.node.integer("smallest") != 0 ? 0 : ~uint64_t{0};
  const auto select_rows = [&](int64_t begin, int64_t end) {
    Poller poller(call.context);
    std::vector<uint64_t> keys;
    std::vector<Ranked> best;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t source = row / split.inner * split.middle * split.inner + row % split.inner;
      const int64_t target = row / split.inner * count * split.inner + row % split.inner;
      read_keys(wide, source, split.inner, split.middle, keys, poller);
      find_smallest(keys, flip, count, best, poller);
      with_bits(x.dtype(), [&]<class T>(T) {
        poller.for_each(0, count, [&](int64_t i) {
          const int64_t position = best[i].second;
          positions.elements<int64_t>()[target + i * split.inner] = position;
          values.elements<T>()[target + i * split.inner] =
              x.elements<T>()[source + position * split.inner];
        });
      });
    }
  };
  parallel_for(call.context, split.outer * split.inner, 4 * split.middle + 64 * count, select_rows);
  return {values, {positions}};
}

Results unique(const Call& call) {
  const Tensor& x = call.operand(0);
  const AxisSplit split(x.dims(), 0);
  const Tensor group_of_slice = allocate_indices(split.middle);
  Poller poller(call.context);
  std::vector<uint64_t> keys;
  read_keys(comparable(call), 0, 1, x.count(), keys, poller);
  const auto is_less = [&](int64_t a, int64_t b) {
    poller.count(1 + split.inner);
    return std::ranges::lexicographical_compare(
        std::span(keys).subspan(a * split.inner, split.inner),
        std::span(keys).subspan(b * split.inner, split.inner));
  };
  Ints order;
  order.reserve(split.middle);
  poller.for_each(0, split.middle, [&](int64_t i) { order.push_back(i); });
  std::ranges::sort(order, is_less);

  std::vector<Group> groups;
  for (int64_t i = 0; i < split.middle; ++i) {
    if (i == 0 || is_less(order[i - 1], order[i])) groups.push_back({order[i], i, i});
    groups.back().first_slice = std::min(groups.back().first_slice, order[i]);
    ++groups.back().end;
  }
  if (call.node.integer("sorted") == 0)
    std::ranges::sort(groups, poller.counting(), &Group::first_slice);

  const int64_t count = std::ssize(groups);
  call.sizes.set(call.node.defines.front(), count);
  const Tensor distinct = call.allocate_result();
  const Tensor first_slices = allocate_indices(count);
  const Tensor occurrences = allocate_indices(count);
  const int64_t slice_bytes = split.inner * byte_width(x.dtype());
  for (int64_t index = 0; index < count; ++index) {
    const Group& group = groups[index];
    std::copy_n(x.data() + group.first_slice * slice_bytes, slice_bytes,
                distinct.data() + index * slice_bytes);
    first_slices.elements<int64_t>()[index] = group.first_slice;
    occurrences.elements<int64_t>()[index] = group.end - group.begin;
    poller.count(split.inner);
    poller.for_each(group.begin, group.end,
                    [&](int64_t i) { group_of_slice.elements<int64_t>()[order[i]] = index; });
  }
  return {distinct, {first_slices, group_of_slice, occurrences}};
}

}  // namespace brz::kernels
