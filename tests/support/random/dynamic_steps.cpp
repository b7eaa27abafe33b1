// Steps whose course or sizes depend on the data.
#include <algorithm>
#include <array>
#include <cmath>

#include "tests/support/random/generator.h"

namespace brz::testing {
namespace {

/// An i64 scalar from 0 to `limit - 1`.
Value small_count(Generator& g, int64_t limit) {
  const Tracked x = g.exact_value();
  if (x.rank() > 0 && g.random.chance(0.3)) {
    return size_value(g.graph, mod(x.shape()[g.random_axis(x)], limit));
  }
  const Value total = reduce(cast(x.value, DType::i64), Op::add, all_axes(x.rank()));
  return abs(apply(Op::rem, total, limit));
}

/// `x` with the given element type and rank.
Tracked conform(Tracked x, DType dtype, int64_t rank) {
  if (!is_float(dtype) && !x.is_exact()) throw GiveUp();
  x = cast(x, dtype);
  Shape shape = x.shape();
  for (; std::ssize(shape) > rank; shape.pop_back()) shape[shape.size() - 2] *= shape.back();
  shape.resize(rank, 1);
  return moved(reshape(x.value, shape), x);
}

Tracked branching(Generator& g) {
  const Value condition = equal(small_count(g, 2), 0);
  const Tracked x = g.with_axes();
  const Tracked shared = g.any();
  const bool two_results = g.random.chance(0.4);
  std::array<Tracked, 2> arms;
  std::array<Shape, 2> shapes;
  const auto arm = [&](int side) {
    return [&, side] {
      Tracked y = g.nested_steps(x, static_cast<int>(g.random.integer(0, 2)));
      if (y.is_exact() || is_float(x.dtype())) y = conform(y, x.dtype(), x.rank());
      if (y.dtype() != x.dtype()) y = x;
      arms[side] = y;
      shapes[side] = y.shape();
      return two_results ? Values{y.value, shared.value} : Values{y.value};
    };
  };
  const Values results = branch(condition, arm(0), arm(1));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    g.ranges.declare_if_new(results[0].dim(axis), std::max(g.ranges.of(shapes[0][axis]).high,
                                                           g.ranges.of(shapes[1][axis]).high));
  }
  if (two_results) g.offer(moved(results[1], shared));
  return merged(results[0], arms[0], arms[1]);
}

/// What holds of a loop's carried value on every iteration.
struct LoopInvariant {
  Tracked facts;
  Ints largest_dims;

  void declare_sizes(Generator& g, Value carried) const {
    for (int64_t axis = 0; axis < carried.rank(); ++axis) {
      g.ranges.declare_if_new(carried.dim(axis), largest_dims[axis]);
    }
  }

  /// `x` cut and scaled so that it can be carried.
  Value restore(Generator& g, Tracked x) const {
    x = conform(x, facts.dtype(), std::ssize(largest_dims));
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      const Size size = x.shape()[axis];
      if (g.ranges.of(size).high <= largest_dims[axis]) continue;
      x = moved(slice_axis(x.value, axis, 0, min(size, largest_dims[axis])), x);
    }
    if (!is_float(x.dtype())) return x.value;
    x = tame(x, 2);
    for (int halvings = 0; x.error > facts.error; ++halvings) {
      if (halvings == 4) throw GiveUp();
      x = x * 0.25;
    }
    return x.value;
  }
};

LoopInvariant loop_invariant(Generator& g, const Tracked& initial) {
  LoopInvariant invariant{.facts = exact(initial.value, -kInf, kInf)};
  if (is_float(initial.dtype())) {
    const double error = byte_width(initial.dtype()) == 2 ? 2e-2 : 2e-5;
    invariant.facts = {initial.value, -2.2, 2.2, std::max(initial.error, error), true};
    if (initial.is_exact() && g.random.chance(0.3)) invariant.facts.error = 0;
  }
  for (const Size& size : initial.shape()) {
    invariant.largest_dims.push_back(g.ranges.of(size).high + (initial.rank() < 3 ? 4 : 1));
  }
  return invariant;
}

Tracked looping(Generator& g) {
  const Value trips = small_count(g, 5);
  const Tracked picked = g.with_axes();
  const Tracked initial = is_float(picked.dtype()) ? tame(picked, 2) : picked;
  const LoopInvariant invariant = loop_invariant(g, initial);
  const bool grows = g.random.chance(0.3);
  const Random start = g.random;
  const auto body = [&](const Values& carried) {
    g.random = start;  // the builder asks again when a size changes
    invariant.declare_sizes(g, carried[1]);
    Tracked x = moved(carried[1], invariant.facts);
    if (x.dtype() != DType::boolean) x = x + cast(exact(carried[0], 0, 4), x.dtype());
    if (grows) x = moved(concat({x.value, x.value}, g.random_axis(x)), x);
    const Tracked y = g.nested_steps(x, static_cast<int>(g.random.integer(0, 2)));
    const Value count = carried[0] + 1;
    return Values{count < trips, count, invariant.restore(g, y)};
  };
  const Values results = loop(trips > 0, {scalar(g.graph, DType::i64, 0), initial.value}, body);
  invariant.declare_sizes(g, results[1]);
  if (g.random.chance(0.3)) g.offer(exact(results[0], 0, 4));
  return moved(results[1], invariant.facts);
}

Tracked passing_check(Generator& g) {
  check(small_count(g, 3) < 3, "a remainder is too large");
  return g.any();
}

Tracked compaction(Generator& g) {
  const Tracked x = g.pick([&](const Tracked& x) {
    return x.is_exact() && x.rank() > 0 && g.ranges.most(element_count(x.shape())) <= 2500;
  });
  const Value indices = nonzero(g.random.chance(0.5) ? x.value : x.value > 0);
  const int64_t most = g.ranges.of(element_count(x.shape())).high;
  const Size& count = indices.dim(1);
  g.ranges.declare_if_new(count, most);
  const Tracked found = exact(indices, 0, static_cast<double>(most));
  if (g.random.chance(0.4)) return found;
  Values rows;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    rows.push_back(reshape(slice_axis(indices, 0, axis, 1), {count}));
  }
  return moved(gather(x.value, rows, 0, false), x);
}

Tracked size_from_value(Generator& g) {
  constexpr int64_t kLimit = 20;
  const Size size = to_size(small_count(g, kLimit));
  g.ranges.declare_if_new(size, kLimit - 1);
  if (g.random.chance(0.3)) return exact(iota(g.graph, {DType::i64, {size}}, 0), 0, kLimit);
  const Tracked x = g.with_axes();
  const int64_t axis = g.random_axis(x);
  return moved(slice_axis(x.value, axis, 0, min(size, x.shape()[axis])), x);
}

}  // namespace

std::vector<StepKind> control_flow_steps() {
  return {{5, branching}, {6, looping}, {1, passing_check}};
}

std::vector<StepKind> data_dependent_steps() { return {{3, compaction}, {2, size_from_value}}; }

}  // namespace brz::testing
