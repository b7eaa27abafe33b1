// Finds the k smallest keys of a row, in order. A bar that at least k keys do not exceed filters
// out most others, and the rest is sorted. Every step keeps the order of the row, so that of equal
// keys the earlier comes first, however the work is cut.
#pragma once

#include <functional>
#include <span>

#include "interpreter/kernels/opaque/key_sort.h"

namespace brz::kernels {

/// It keeps its memory from row to row. Key is int32_t or int64_t.
template <class Key>
class Ranking {
 public:
  /// Writes the keys from `begin` to `end` of the row to `keys`. Threads may call it at once.
  using ReadKeys = std::function<void(int64_t begin, int64_t end, Key* keys)>;

  Ranking(RunContext& context, bool shares_row) : passes_(context, shares_row) {}

  RowPasses& passes() { return passes_; }

  /// `count` is from 1 to `length`. The result is valid until the next call.
  std::span<const Ranked<Key>> smallest(int64_t length, int64_t count, const ReadKeys& read);

 private:
  /// Some of the row's entries, in its order, among which are the `count` smallest.
  using Candidates = std::span<Ranked<Key>>;

  Candidates all_of_row(int64_t length, const ReadKeys& read);
  Candidates of_range(int64_t begin, int64_t end, int64_t count, const ReadKeys& read);
  Candidates of_long_row(int64_t length, int64_t count, const ReadKeys& read);
  Candidates narrow(Candidates candidates, int64_t count);
  Key find_bar(std::span<const Key> keys, int64_t count);

  RowPasses passes_;
  Scratch<Key> keys_;
  Scratch<Key> minima_;
  Scratch<Ranked<Key>> candidates_;
  Scratch<Ranked<Key>> narrowed_;
  KeySort<Key> sorter_;
};

/// Calls `body(row, ranking)` for each row. Threads share the rows, or with `shares_row` the pieces
/// of one row after another.
template <class Key, class Body>
void rank_rows(RunContext& context, int64_t rows, int64_t row_cost, bool shares_row,
               const Body& body) {
  const auto do_rows = [&](int64_t begin, int64_t end) {
    Ranking<Key> ranking(context, shares_row);
    for (int64_t row = begin; row < end; ++row) body(row, ranking);
  };
  if (shares_row) return do_rows(0, rows);
  parallel_for(context, rows, row_cost, do_rows);
}

}  // namespace brz::kernels
