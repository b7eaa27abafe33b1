// The ops that sort: top_k and unique.
#include <algorithm>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/opaque/ranking.h"
#include "interpreter/kernels/opaque/texts/strings.h"
#include "interpreter/kernels/opaque/wide_vectors.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"

namespace brz::kernels {
namespace {

/// The keys of a widened tensor's elements.
std::vector<int64_t> read_keys(const Tensor& x, Poller& poller) {
  std::vector<int64_t> keys;
  keys.reserve(x.count());
  with_type(x.dtype(), [&]<class T>(T) {
    const T* elements = x.elements<T>();
    poller.for_each(0, x.count(), [&](int64_t i) { keys.push_back(key_of(elements[i])); });
  });
  return keys;
}

/// The keys of `count` elements that lie `step` apart, each xor-ed with `flip`.
template <class T, class Key>
[[gnu::always_inline]] inline void read_row_keys(const T* elements, int64_t step, int64_t count,
                                                 Key flip, Key* keys) {
  if (step == 1) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) keys[i] = key_of(elements[i]) ^ flip;
  } else {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) keys[i] = key_of(elements[i * step]) ^ flip;
  }
}

/// Where one row of `top_k` lies in the operand and in the results.
struct RowPlace {
  int64_t source;
  int64_t target;
  int64_t step;
};

template <class Key>
void write_best(std::span<const Ranked<Key>> best, const Tensor& x, RowPlace place,
                const Results& results, RowPasses& passes) {
  with_bits(x.dtype(), [&]<class Bits>(Bits) {
    passes.in_any_order(std::ssize(best), [&](int64_t begin, int64_t end) {
      const Bits* source = x.elements<Bits>() + place.source;
      Bits* values = results.first.elements<Bits>() + place.target;
      int64_t* positions = results.others.front().elements<int64_t>() + place.target;
      const int64_t step = place.step;
      for (int64_t i = begin; i < end; ++i) {
        const auto position = static_cast<int64_t>(best[i].position);
        positions[i * step] = position;
        values[i * step] = source[position * step];
      }
    });
  });
}

/// `wide` is the operand, widened to T.
template <class T, class Key>
void select_best(const Call& call, const Tensor& wide, const Results& results) {
  const int64_t axis = call.node.integer("axis");
  const AxisSplit split(wide.dims(), axis);
  const int64_t count = results.first.dims()[axis];
  const Key flip = call.node.integer("smallest") != 0 ? 0 : -1;
  const auto select_row = [&](int64_t row, Ranking<Key>& ranking) {
    const int64_t outer = row / split.inner;
    const int64_t inner = row % split.inner;
    const RowPlace place = {.source = (outer * split.middle * split.inner) + inner,
                            .target = (outer * count * split.inner) + inner,
                            .step = split.inner};
    const auto read = [&](int64_t begin, int64_t end, Key* keys) {
      with_wide_vectors<read_row_keys<T, Key>>(
          wide.elements<T>() + place.source + (begin * place.step), place.step, end - begin, flip,
          keys);
    };
    write_best(ranking.smallest(split.middle, count, std::cref(read)), call.operand(0), place,
               results, ranking.passes());
  };
  const int64_t row_cost = 200 + split.middle + (40 * count);
  const int64_t rows = split.outer * split.inner;
  const bool shares_row = rows < block_count(split.middle, RowPasses::kPiece);
  rank_rows<Key>(call.context, rows, row_cost, shares_row, select_row);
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
  Results results = {values, {positions}};
  if (values.count() == 0) return results;
  const Tensor wide = widen(call.operand(0), call.context);
  with_type(wide.dtype(), [&]<class T>(T) {
    with_key_type<T>(wide.dims()[call.node.integer("axis")],
                     [&]<class Key>(Key) { select_best<T, Key>(call, wide, results); });
  });
  return results;
}

Results unique(const Call& call) {
  const Tensor& x = call.operand(0);
  const AxisSplit split(x.dims(), 0);
  const Tensor group_of_slice = allocate_indices(split.middle);
  Poller poller(call.context);
  const std::vector<int64_t> keys = read_keys(comparable(call), poller);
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
