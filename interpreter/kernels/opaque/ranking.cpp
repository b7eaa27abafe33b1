#include "interpreter/kernels/opaque/ranking.h"

#include <cstring>
#include <numeric>
#include <vector>

#include "interpreter/kernels/opaque/wide_vectors.h"

namespace brz::kernels {
namespace {

/// The table of `find_bar` has whole blocks of columns, which are whole vectors.
constexpr int64_t kBlock = 16;
/// Up to here, comparing all pairs finds a bar sooner than bisecting does.
constexpr int64_t kMostCompared = 48;
constexpr int64_t kRowsAtOnce = 8;

/// Whether a filter would spare the sort too little.
bool is_sorted_whole(int64_t length, int64_t count) { return length <= (2 * count) + kBlock; }

/// A long row is filtered in sections, each long enough that few of its keys pass.
int64_t section_length(int64_t count) { return std::max(RowPasses::kPiece, 64 * count); }

template <class Key>
[[gnu::always_inline]] inline KeyRange<Key> widen_range(KeyRange<Key> range, const Key* keys,
                                                        int64_t length) {
  for (int64_t i = 0; i < length; ++i) range.include(keys[i]);
  return range;
}

template <class Key>
[[gnu::always_inline]] inline int64_t count_up_to(Key limit, const Key* keys, int64_t length) {
  Key count = 0;
#pragma omp simd reduction(+ : count)
  for (int64_t i = 0; i < length; ++i) count += keys[i] <= limit ? 1 : 0;
  return count;
}

/// A bar that fewer than `count` keys are below. Bisecting the values takes more passes than
/// partitioning the keys would, but they only count, in vectors.
template <class Key>
Key bisect(std::span<const Key> keys, int64_t count, RowPasses& passes) {
  KeyRange<Key> range;
  passes.in_order(std::ssize(keys), [&](int64_t begin, int64_t end) {
    range = with_wide_vectors<widen_range<Key>>(range, &keys[begin], end - begin);
  });
  while (range.low < range.high) {
    const Key middle = std::midpoint(range.low, range.high);
    int64_t within = 0;
    passes.in_order(std::ssize(keys), [&](int64_t begin, int64_t end) {
      within += with_wide_vectors<count_up_to<Key>>(middle, &keys[begin], end - begin);
    });
    if (within == count) return middle;
    range.high = within > count ? middle : range.high;
    range.low = within > count ? range.low : middle + 1;
  }
  return range.low;
}

/// The largest key that fewer than `count` are below, for a few whole blocks of keys.
template <class Key>
[[gnu::always_inline]] inline Key bar_by_comparing(const Key* keys, int64_t length, Key count) {
  using Vector = typename Lanes<Key>::Vector;
  Vector bars = Vector{} + std::numeric_limits<Key>::min();
  for (int64_t first = 0; first < length; first += Lanes<Key>::kCount) {
    Vector own;
    std::memcpy(&own, keys + first, sizeof own);
    Vector below = {};
#pragma GCC unroll 4
    for (int64_t i = 0; i < length; ++i) below -= keys[i] < own;
    bars = ((below < count) & (own > bars)) ? own : bars;
  }
  KeyRange<Key> range;
  for (int lane = 0; lane < Lanes<Key>::kCount; ++lane) range.include(bars[lane]);
  return range.high;
}

/// Lowers `width` minima, in whole blocks, to those of `rows` rows of keys that lie `stride` apart.
template <class Key>
[[gnu::always_inline]] inline void lower_minima(Key* minima, int64_t width, const Key* keys,
                                                int64_t rows, int64_t stride) {
  using Vector = typename Lanes<Key>::Vector;
  for (int64_t column = 0; column < width; column += Lanes<Key>::kCount) {
    Vector least;
    std::memcpy(&least, minima + column, sizeof least);
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      Vector next;
      std::memcpy(&next, keys + (row * stride) + column, sizeof next);
      least = next < least ? next : least;
    }
    std::memcpy(minima + column, &least, sizeof least);
  }
}

/// Collects the keys that do not exceed a bar. Once it has `count` of them, those that equal the
/// bar would lose to the earlier ones, and are left out.
template <class Key>
struct Filter {
  Key bar;
  int64_t count;
  Ranked<Key>* passed;
};

/// Appends to the `size` entries that have passed, and gives their new number. Each entry's
/// position is its index in `keys` plus `offset`.
template <class Key>
[[gnu::always_inline]] inline int64_t filter_keys(Filter<Key> filter, int64_t size, const Key* keys,
                                                  int64_t length, int64_t offset) {
  using Position = typename Ranked<Key>::Position;
  const Key below_bar = filter.bar == std::numeric_limits<Key>::min() ? filter.bar : filter.bar - 1;
  Key limit = size < filter.count ? filter.bar : below_bar;
  int64_t first = 0;
  for (; first + kMaskBits <= length; first += kMaskBits) {
    uint32_t hits = ~mask_above(limit, keys + first);
    if (hits == 0) continue;
    for (; hits != 0; hits &= hits - 1) {
      const int64_t i = first + std::countr_zero(hits);
      filter.passed[size++] = {keys[i], static_cast<Position>(offset + i)};
    }
    if (size >= filter.count) limit = below_bar;
  }
  for (int64_t i = first; i < length; ++i) {
    const Key key = keys[i];
    filter.passed[size] = {key, static_cast<Position>(offset + i)};
    size += key <= limit ? 1 : 0;
  }
  return size;
}

template <class Key>
std::span<Ranked<Key>> apply(Filter<Key> filter, std::span<const Key> keys, int64_t offset,
                             RowPasses& passes) {
  int64_t size = 0;
  passes.in_order(std::ssize(keys), [&](int64_t begin, int64_t end) {
    size = with_wide_vectors<filter_keys<Key>>(filter, size, &keys[begin], end - begin,
                                               offset + begin);
  });
  return {filter.passed, filter.passed + size};
}

template <class Key>
[[gnu::always_inline]] inline void number_keys(const Key* keys, int64_t begin, int64_t end,
                                               Ranked<Key>* entries) {
#pragma omp simd
  for (int64_t i = begin; i < end; ++i) {
    entries[i].key = keys[i];
    entries[i].position = i;
  }
}

}  // namespace

template <class Key>
std::span<const Ranked<Key>> Ranking<Key>::smallest(int64_t length, int64_t count,
                                                    const ReadKeys& read) {
  Candidates candidates;
  if (is_sorted_whole(length, count)) {
    candidates = all_of_row(length, read);
  } else if (length <= section_length(count)) {
    candidates = of_range(0, length, count, read);
  } else {
    candidates = of_long_row(length, count, read);
  }
  if (!is_sorted_whole(std::ssize(candidates), count)) candidates = narrow(candidates, count);
  return sorter_.sort(candidates, passes_).first(count);
}

template <class Key>
auto Ranking<Key>::all_of_row(int64_t length, const ReadKeys& read) -> Candidates {
  Key* const keys = keys_.reserve(length);
  Ranked<Key>* const entries = candidates_.reserve(length);
  passes_.in_any_order(length, [&](int64_t begin, int64_t end) {
    read(begin, end, keys + begin);
    with_wide_vectors<number_keys<Key>>(keys, begin, end, entries);
  });
  return {entries, entries + length};
}

template <class Key>
auto Ranking<Key>::of_range(int64_t begin, int64_t end, int64_t count, const ReadKeys& read)
    -> Candidates {
  const int64_t length = end - begin;
  const std::span<Key> keys(keys_.reserve(length), length);
  passes_.in_any_order(
      length, [&](int64_t from, int64_t to) { read(begin + from, begin + to, &keys[from]); });
  return apply<Key>({find_bar(keys, count), count, candidates_.reserve(length)}, keys, begin,
                    passes_);
}

template <class Key>
auto Ranking<Key>::of_long_row(int64_t length, int64_t count, const ReadKeys& read) -> Candidates {
  const int64_t sections = block_count(length, section_length(count));
  const int64_t even_length = block_count(length, sections);
  std::vector<std::vector<Ranked<Key>>> found(sections);
  const auto filter_sections = [&](Ranking& ranking, int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t begin = i * even_length;
      const int64_t end = std::min(begin + even_length, length);
      const Candidates own = ranking.of_range(begin, end, std::min(count, end - begin), read);
      found[i].assign(own.begin(), own.end());
    }
  };
  if (passes_.shares_row()) {
    parallel_for(passes_.context(), sections, even_length, [&](int64_t first, int64_t last) {
      Ranking ranking(passes_.context(), /*shares_row=*/false);
      filter_sections(ranking, first, last);
    });
  } else {
    filter_sections(*this, 0, sections);
  }
  int64_t total = 0;
  for (const auto& own : found) total += std::ssize(own);
  Ranked<Key>* next = candidates_.reserve(total);
  for (const auto& own : found) {
    passes_.poller().count(std::ssize(own));
    next = std::ranges::copy(own, next).out;
  }
  return {candidates_.data(), next};
}

template <class Key>
auto Ranking<Key>::narrow(Candidates candidates, int64_t count) -> Candidates {
  const int64_t length = std::ssize(candidates);
  const std::span<Key> keys(keys_.reserve(length), length);
  Poller& poller = passes_.poller();
  poller.for_each(0, length, [keys, candidates](int64_t i) { keys[i] = candidates[i].key; });
  const Candidates passed = apply<Key>(
      {bisect<Key>(keys, count, passes_), count, narrowed_.reserve(length)}, keys, 0, passes_);
  poller.for_each(0, std::ssize(passed), [passed, candidates](int64_t i) {
    passed[i].position = candidates[passed[i].position].position;
  });
  return passed;
}

/// Takes the keys as a table with twice `count` columns. A bar for the columns' minima is one for
/// all keys too, and on random or ordered keys about 1.4 times `count` pass it.
template <class Key>
Key Ranking<Key>::find_bar(std::span<const Key> keys, int64_t count) {
  const int64_t columns = block_count(2 * count, kBlock) * kBlock;
  const int64_t length = std::ssize(keys);
  if (length < 2 * columns) return bisect(keys, count, passes_);
  Key* const minima = minima_.reserve(columns);
  passes_.in_order(columns, [&](int64_t begin, int64_t end) {
    // The last keys are a row too. Keys that fall between the rows only make the bar less tight.
    std::copy(keys.end() - columns + begin, keys.end() - columns + end, minima + begin);
    const int64_t rows = (length / columns) - 1;
    for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
      const int64_t height = std::min(kRowsAtOnce, rows - row);
      passes_.poller().count(height * (end - begin));
      with_wide_vectors<lower_minima<Key>>(minima + begin, end - begin,
                                           &keys[(row * columns) + begin], height, columns);
    }
  });
  if (columns > kMostCompared) return bisect<Key>({minima, minima + columns}, count, passes_);
  return with_wide_vectors<bar_by_comparing<Key>>(minima, columns, static_cast<Key>(count));
}

template class Ranking<int32_t>;
template class Ranking<int64_t>;

}  // namespace brz::kernels
