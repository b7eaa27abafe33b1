#include "interpreter/kernels/opaque/key_sort.h"

#include <array>
#include <numeric>
#include <utility>

#include "interpreter/kernels/opaque/wide_vectors.h"

namespace brz::kernels {
namespace {

/// Up to here, comparing all pairs in vectors is faster than sorting by digits.
constexpr int kMostCompared = 128;
/// Each pass goes through a count for each value of its digit, so wide digits need many entries.
constexpr int64_t kFewestForWideDigits = 4096;
constexpr int kNarrowDigit = 8;
constexpr int kWideDigit = 11;

/// An entry's place is the number of smaller keys, and of equal ones before it. Each lane counts
/// those for one entry.
template <class Key>
[[gnu::always_inline]] inline void sort_by_comparing(const Ranked<Key>* from, int64_t count,
                                                     Ranked<Key>* to) {
  using Vector = typename Lanes<Key>::Vector;
  constexpr int kLanes = Lanes<Key>::kCount;
  for (int64_t first = 0; first < count; first += kLanes) {
    const int64_t end = std::min(first + kLanes, count);
    Vector own = {};
    Vector lanes = {};
#pragma GCC unroll 8
    for (int lane = 0; lane < kLanes; ++lane) {
      own[lane] = from[std::min(first + lane, count - 1)].key;
      lanes[lane] = lane;
    }
    Vector places = Vector{} + static_cast<Key>(first);
#pragma GCC unroll 4
    for (int64_t i = 0; i < first; ++i) places += from[i].key > own;
    for (int64_t i = first; i < end; ++i) {
      const Key other = from[i].key;
      places -= (other < own) | ((other == own) & (static_cast<Key>(i - first) < lanes));
    }
#pragma GCC unroll 4
    for (int64_t i = end; i < count; ++i) places -= from[i].key < own;
    for (int64_t i = first; i < end; ++i) to[places[i - first]] = from[i];
  }
}

template <class Key>
[[gnu::always_inline]] inline KeyRange<Key> widen_range(KeyRange<Key> range,
                                                        const Ranked<Key>* entries, int64_t count) {
  for (int64_t i = 0; i < count; ++i) range.include(entries[i].key);
  return range;
}

template <class Key, class Position>
void count_digits(Digit<Key> digit, std::span<const Ranked<Key>> entries, Position* counts) {
  for (const Ranked<Key> entry : entries) ++counts[digit.of(entry.key)];
}

/// It looks up several places before it stores at any. Some CPUs hold each load back until the
/// addresses of all earlier stores are known.
template <class Key, class Position>
void move_entries(Digit<Key> digit, std::span<const Ranked<Key>> from, Position* next_places,
                  Ranked<Key>* to) {
  constexpr size_t kBatch = 8;
  for (; from.size() >= kBatch; from = from.subspan(kBatch)) {
    std::array<Ranked<Key>, kBatch> entries;
    std::array<Position, kBatch> places;
#pragma GCC unroll 8
    for (size_t i = 0; i < kBatch; ++i) entries[i] = from[i];
#pragma GCC unroll 8
    for (size_t i = 0; i < kBatch; ++i) places[i] = next_places[digit.of(entries[i].key)]++;
#pragma GCC unroll 8
    for (size_t i = 0; i < kBatch; ++i) to[places[i]] = entries[i];
  }
  for (const Ranked<Key> entry : from) to[next_places[digit.of(entry.key)]++] = entry;
}

}  // namespace

template <class Key>
std::span<const Ranked<Key>> KeySort<Key>::sort(std::span<Ranked<Key>> entries, RowPasses& passes) {
  const int64_t count = std::ssize(entries);
  std::span<Ranked<Key>> other(spare_.reserve(count), count);
  if (count <= kMostCompared) {
    with_wide_vectors<sort_by_comparing<Key>>(entries.data(), count, other.data());
    return other;
  }
  KeyRange<Key> range;
  passes.in_order(count, [&](int64_t begin, int64_t end) {
    range = with_wide_vectors<widen_range<Key>>(range, &entries[begin], end - begin);
  });
  const auto [smallest, largest] = range;
  const int bits = std::bit_width(static_cast<Position>(largest) - static_cast<Position>(smallest));
  const int64_t digits =
      block_count(bits, count < kFewestForWideDigits ? kNarrowDigit : kWideDigit);
  for (int i = 0; i < digits; ++i) {
    const auto width = static_cast<int>(block_count(bits, digits));
    sort_by_digit({smallest, i * width, width}, entries, other.data(), passes);
    std::swap(entries, other);
  }
  return entries;
}

/// Each piece counts its digits. Among entries with one digit, the pieces then get their places in
/// their own order, which keeps the sort stable whichever thread moves them.
template <class Key>
void KeySort<Key>::sort_by_digit(Digit<Key> digit, std::span<const Ranked<Key>> from,
                                 Ranked<Key>* to, RowPasses& passes) {
  const int64_t length = std::ssize(from);
  const int64_t values = int64_t{1} << digit.bits;
  Position* const next = counts_.reserve((block_count(length, RowPasses::kPiece) + 1) * values);
  const auto of_piece = [=](int64_t begin) {
    return next + ((1 + (begin / RowPasses::kPiece)) * values);
  };
  passes.in_any_order(length, [&](int64_t begin, int64_t end) {
    Position* const counts = of_piece(begin);
    std::fill_n(counts, values, 0);
    count_digits(digit, from.subspan(begin, end - begin), counts);
  });

  std::fill_n(next, values, 0);
  for (int64_t begin = 0; begin < length; begin += RowPasses::kPiece)
    std::transform(next, next + values, of_piece(begin), next, std::plus());
  std::exclusive_scan(next, next + values, next, Position{0});
  for (int64_t begin = 0; begin < length; begin += RowPasses::kPiece) {
    Position* const counts = of_piece(begin);
    for (int64_t i = 0; i < values; ++i) counts[i] = std::exchange(next[i], next[i] + counts[i]);
  }

  passes.in_any_order(length, [&](int64_t begin, int64_t end) {
    move_entries(digit, from.subspan(begin, end - begin), of_piece(begin), to);
  });
}

template class KeySort<int32_t>;
template class KeySort<int64_t>;

}  // namespace brz::kernels
