// Ways to address the elements of a tensor, which the ops of several formats share.
#pragma once

#include <functional>
#include <string_view>

#include "formulas/integers.h"

namespace brz {

/// Positions on one axis: evenly spaced ones, or else those in `listed`.
struct Selection {
  Size start;
  Size count;
  int64_t step = 1;
  Value listed;  // a vector, in which a negative position counts from the end

  bool is_whole(const Size& dim) const {
    return !listed && start == 0 && step == 1 && count == dim;
  }
  /// As an i64 vector.
  Value positions(Graph& graph) const;
};

/// Python's `first:last:step` on an axis of size `dim`. A slice that steps backwards starts no
/// earlier than `lowest_start`, which is -1 in Python.
Selection select_range(Graph& graph, const Size& dim, const Integer& first, const Integer& last,
                       const Integer& step, int64_t lowest_start);
Value select_along(Value x, int64_t axis, const Selection& selection);

/// For each position of a padded axis, the one that it copies. The mode is "edge", "wrap",
/// "reflect", or "symmetric", which reflects the border element too.
Value padded_positions(Graph& graph, const Size& dim, const Size& low, const Size& high,
                       std::string_view mode);
/// Extends one axis with elements of `x` itself.
Value pad_from_within(Value x, int64_t axis, const Size& low, const Size& high,
                      std::string_view mode);

/// `pick`, as a view where the index is one known position.
Value pick_or_take(Value x, int64_t axis, Value indices, bool wrap);

/// The last axis of `tuples` holds positions on the axes of `data` that follow the batch axes.
Value gather_tuples(Value data, Value tuples, int64_t batch_axes, bool wrap);
/// Like `scatter`, but it also combines bools, and rounds 16-bit floats once.
Value scatter_combining(Value data, Value updates, const Values& positions, bool wrap,
                        std::optional<Op> combine, int64_t axis = 0);
/// Calls `write` with `data` and one index tensor for each axis that the tuples address.
Value scatter_tuples(Value data, Value tuples, int64_t rank_of_updates,
                     const std::function<Value(Value data, const Values& positions)>& write);
/// `tuples`, whose last axis is required to have this size.
Value with_tuple_length(Value tuples, int64_t length);

/// Reverses the start of each sequence. Of the first two axes, one is the time and the other the
/// batch.
Value reverse_sequences(Value x, Value lengths, int64_t time_axis);

/// How far each element of the last two axes lies above the diagonal.
Value diagonal_offset(Value x);

}  // namespace brz
