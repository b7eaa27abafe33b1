// Items that lie one after another, in rows of any lengths. All positions are i64.
#pragma once

#include "ir/builder.h"

namespace brz {

/// For the lengths [2, 0, 1], `splits` is [0, 2, 2, 3], `row_of_each` [0, 0, 2] and
/// `column_of_each` [0, 1, 0].
struct Rows {
  /// The lengths may have any shape, and must not be negative.
  static Rows of_lengths(Value lengths);
  /// Where their sum is known.
  static Rows of_lengths(Value lengths, const Size& total);
  /// Fails the run unless they ascend from 0 to the total.
  static Rows of_splits(Value splits, const Size& total);
  /// The rows that items with these row numbers make once they are sorted.
  static Rows of_numbers(Value numbers, const Size& count);

  Size count() const { return splits.dim(0) - 1; }
  Value starts() const { return slice_axis(splits, 0, 0, count()); }
  Value ends() const { return slice_axis(splits, 0, 1, count()); }
  Value lengths() const { return ends() - starts(); }
  Value longest() const;

  Value row_of_each() const;
  Value column_of_each() const;
  /// For each item, what `per_row` has for its row.
  Value spread(Value per_row) const;
  /// The same rows, with as many items in place of each as `per_item` says: a count or a bool.
  Value splits_after(Value per_item) const;

  Value splits;
  Size total;
};

/// The largest of some integers, and at least `least`.
Value largest_of(Value x, int64_t least);
/// The positions at which a vector is true. Unlike `nonzero`, it is compiled.
Value where_true(Value conditions);
/// The positions that sort a vector. Equal elements keep their order.
Value sorting_order(Value x);
/// Vectors of one length as the columns of a matrix.
Value side_by_side(Values columns);

}  // namespace brz
