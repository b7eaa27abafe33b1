#include "passes/restructure/separate_windows.h"

#include <algorithm>

#include "ir/builder.h"
#include "passes/rewriter.h"

namespace brz {
namespace {

/// Storing and loading an element between two poolings takes about as long as this many taps.
constexpr double kStoreCost = 5;

/// The axes along which the window has several taps, from the last. In that order, the first of
/// equal elements still wins.
Ints pooled_axes(const Node& pool) {
  Ints axes;
  for (int64_t axis = pool.type().rank(); axis-- > 0;) {
    if (pool.integers("window")[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

/// An earlier step makes an element for each input on the axes that are still to be pooled.
bool is_worth_separating(const Node& pool, const Ints& axes) {
  double together = 1;
  double apart = 0;
  for (const int64_t axis : axes) {
    const auto taps = static_cast<double>(pool.integers("window")[axis]);
    // Where the result is short on this axis, it has far fewer elements than the input.
    const double shrinkage =
        std::max(static_cast<double>(pool.integers("strides")[axis]),
                 static_cast<double>(estimate(pool.operands[0].dim(axis))) /
                     static_cast<double>(std::max<int64_t>(estimate(pool.type().shape[axis]), 1)));
    together *= taps;
    apart = apart == 0 ? taps : ((apart + kStoreCost) * shrinkage) + taps;
  }
  return apart < together;
}

Value separate(const Node& pool) {
  const Ints axes = pooled_axes(pool);
  if (!is_worth_separating(pool, axes) || axes.size() < 2) return {};
  const DType dtype = pool.type().dtype;
  const Op combine = pool.combiner().value_or(Op::add);
  const size_t rank = pool.type().shape.size();
  const Sliding whole = sliding_of(pool);
  Value x = pool.operands[0];
  if (combine == Op::add || combine == Op::mul) x = cast(x, accumulator_dtype(dtype));
  for (const int64_t axis : axes) {
    Ints window(rank, 1);
    Sliding part{Ints(rank, 1), Ints(rank, 1), Shape(rank, 0), Shape(rank, 0)};
    for (size_t other = 0; other < rank; ++other) {
      // The first step also takes the strides and padding of the axes with one tap.
      const bool has_one_tap = pool.integers("window")[other] <= 1;
      if (std::cmp_not_equal(other, axis) && !(has_one_tap && axis == axes.front())) continue;
      window[other] = pool.integers("window")[other];
      part.strides[other] = whole.strides[other];
      part.dilations[other] = whole.dilations[other];
      part.low[other] = whole.low[other];
      part.high[other] = whole.high[other];
    }
    x = reduce_window(x, combine, std::move(window), std::move(part));
  }
  return reshape(cast(x, dtype), pool.type().shape);
}

}  // namespace

bool separate_windows(Graph& graph) {
  return rewrite(graph, [](const Node& node) {
    return replace_with(node.op == Op::reduce_window ? separate(node) : Value());
  });
}

}  // namespace brz
