#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "interpreter/kernels/dispatch.h"
#include "interpreter/kernels/kernels.h"
#include "interpreter/kernels/layout.h"
#include "interpreter/kernels/poller.h"
#include "interpreter/kernels/scalar/cast.h"
#include "interpreter/kernels/scalar/scalar_loops.h"

namespace brz::kernels {
namespace {

constexpr int64_t kStripBytes = 2048;

/// The columns from `column` on, of the [middle, inner] matrix that is number `outer`.
struct Strip {
  int64_t outer;
  int64_t column;
  int64_t columns;
};

/// Shares out strips that are at most `max_columns` wide among the threads.
template <class Body>
void for_each_strip(const AxisSplit& split, int64_t max_columns, RunContext& context,
                    const Body& body) {
  const int64_t strips = block_count(split.inner, max_columns);
  const int64_t cost = split.middle * std::min(split.inner, max_columns) + 20;
  parallel_items(context, split.outer * strips, cost, [&](int64_t task, Poller& poller) {
    const int64_t column = task % strips * max_columns;
    body(Strip{task / strips, column, std::min(max_columns, split.inner - column)}, poller);
  });
}

/// Combines rows pairwise, so that a sum's rounding error grows with the logarithm of their count.
struct RowFolder {
  BinaryLoop loop;
  int64_t columns;
  int64_t row_bytes;  // at most kStripBytes
  int64_t stride_bytes;
  Poller& poller;

  void fold(const std::byte* rows, int64_t count, std::byte* out) const {
    if (count == 1) {
      std::memcpy(out, rows, row_bytes);
    } else if (count == 2) {
      loop(rows, rows + stride_bytes, out, columns);
    } else if (row_bytes == stride_bytes && count / 2 * row_bytes <= kStripBytes) {
      fold_adjacent(rows, count, out);
    } else {
      poller.count(kStripBytes);
      alignas(64) std::array<std::byte, kStripBytes> second;
      fold(rows, count / 2, out);
      fold(rows + count / 2 * stride_bytes, count - count / 2, second.data());
      loop(out, second.data(), out, columns);
    }
  }

  /// Lays the second half of the rows over the first in one loop, however short a row is.
  void fold_adjacent(const std::byte* rows, int64_t count, std::byte* out) const {
    alignas(64) std::array<std::byte, kStripBytes> half;
    for (; count > 1; count /= 2, rows = half.data()) {
      loop(rows, rows + count / 2 * row_bytes, half.data(), count / 2 * columns);
      if (count % 2 != 0) loop(half.data(), rows + (count - 1) * row_bytes, half.data(), columns);
    }
    std::memcpy(out, half.data(), row_bytes);
  }
};

/// Reduces `count` neighbouring axes of a tensor that is not empty, and drops them.
Tensor reduce_axes(const Tensor& x, int64_t axis, int64_t count, BinaryLoop loop,
                   RunContext& context) {
  const AxisSplit split(x.dims(), axis, count);
  Ints dims = x.dims();
  dims.erase(dims.begin() + axis, dims.begin() + axis + count);
  Tensor result = Tensor::allocate(x.dtype(), dims);
  const int64_t width = byte_width(x.dtype());
  for_each_strip(split, kStripBytes / width, context, [&](Strip strip, Poller& poller) {
    const RowFolder folder{loop, strip.columns, strip.columns * width, split.inner * width, poller};
    folder.fold(x.data() + (strip.outer * split.middle * split.inner + strip.column) * width,
                split.middle, result.data() + (strip.outer * split.inner + strip.column) * width);
  });
  return result;
}

template <class T>
bool beats(T challenger, T best, bool largest) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(challenger)) return !std::isnan(best);
  }
  return largest ? challenger > best : challenger < best;
}

template <class T>
int64_t best_position(const T* line, int64_t count, int64_t stride, bool largest, bool last,
                      Poller& poller) {
  const int64_t step = last ? -1 : 1;
  int64_t position = last ? count - 1 : 0;
  int64_t winner = position;
  T best = line[position * stride];
  poller.for_each(1, count, [&](int64_t /*seen*/) {
    position += step;
    if (beats(line[position * stride], best, largest)) {
      best = line[position * stride];
      winner = position;
    }
  });
  return winner;
}

}  // namespace

Tensor result_of_no_terms(const Call& call, Op combine, DType dtype) {
  const Tensor identities = filled(call.result_dims(), identity_of(combine, dtype), call.context);
  return convert(identities, call.result_dtype(), call.context);
}

Tensor reduce(const Call& call) {
  const Op combine = call.node.combiner().value_or(Op::add);
  Tensor x = widen(call.operand(0), call.context);
  if (x.count() == 0) return result_of_no_terms(call, combine, x.dtype());
  const BinaryLoop loop = binary_loop(combine, x.dtype());
  const Ints& axes = call.node.integers("axes");
  for (int64_t end = std::ssize(axes); end > 0;) {
    int64_t begin = end - 1;
    while (begin > 0 && axes[begin - 1] == axes[begin] - 1) --begin;
    x = reduce_axes(x, axes[begin], end - begin, loop, call.context);
    end = begin;
  }
  return convert(x, call.result_dtype(), call.context);
}

Tensor arg_reduce(const Call& call) {
  const Tensor x = widen(call.operand(0), call.context);
  if (x.count() == 0) return result_of_no_terms(call, Op::add, DType::i64);
  Tensor result = call.allocate_result();
  const AxisSplit split(x.dims(), call.node.integer("axis"));
  const bool largest = call.node.combiner() == Op::max;
  const bool last = call.node.integer("last") != 0;
  with_type(x.dtype(), [&]<class T>(T) {
    parallel_items(call.context, result.count(), 2 * split.middle, [&](int64_t i, Poller& poller) {
      const int64_t first = i / split.inner * split.middle * split.inner + i % split.inner;
      result.elements<int64_t>()[i] =
          best_position(x.elements<T>() + first, split.middle, split.inner, largest, last, poller);
    });
  });
  return result;
}

Tensor scan(const Call& call) {
  if (call.operand(0).count() == 0) return call.operand(0);
  const Tensor x = widen(call.operand(0), call.context);
  const Tensor result = Tensor::allocate(x.dtype(), x.dims());
  const AxisSplit split(x.dims(), call.node.integer("axis"));
  const BinaryLoop loop = binary_loop(call.node.combiner().value_or(Op::add), x.dtype());
  const bool reverse = call.node.integer("reverse") != 0;
  const int64_t width = byte_width(x.dtype());
  const int64_t step = (reverse ? -split.inner : split.inner) * width;
  for_each_strip(split, kStripBytes / width, call.context, [&](Strip strip, Poller& poller) {
    const int64_t first_row = strip.outer * split.middle + (reverse ? split.middle - 1 : 0);
    int64_t at = (first_row * split.inner + strip.column) * width;
    std::memcpy(result.data() + at, x.data() + at, strip.columns * width);
    for (int64_t row = 1; row < split.middle; ++row, at += step) {
      poller.count(strip.columns);
      loop(result.data() + at, x.data() + at + step, result.data() + at + step, strip.columns);
    }
  });
  return convert(result, call.result_dtype(), call.context);
}

}  // namespace brz::kernels
