// Steps that move, index or combine elements.
#include <utility>

#include "tests/support/random/generator.h"
#include "tests/support/random/sliding.h"

namespace brz::testing {
namespace {

Tracked reshaping(Generator& g) {
  const Tracked x = g.any();
  Shape shape;
  for (const Size& size : x.shape()) {
    const int64_t factor = g.random.integer(2, 4);
    if (g.random.chance(0.1)) shape.emplace_back(1);
    if (!shape.empty() && g.random.chance(0.4)) {
      shape.back() *= size;
    } else if (mod(size, factor) == 0) {
      const Shape parts =
          permuted<Size>({factor, floor_div(size, factor)}, g.random_permutation(2));
      shape.insert(shape.end(), parts.begin(), parts.end());
    } else if (size != 1) {
      shape.push_back(size);
    }
  }
  // Sizes in another order make a reshape that is neither a split nor a merge.
  if (g.random.chance(0.2)) shape = permuted(shape, g.random_permutation(std::ssize(shape)));
  return moved(reshape(x.value, shape), x);
}

Tracked transposition(Generator& g) {
  const Tracked x = g.with_axes(2);
  return moved(transpose(x.value, g.random_permutation(x.rank())), x);
}

Tracked broadcasting(Generator& g) {
  const Tracked x = g.any();
  const Tracked other = g.with_axes();
  const int64_t axis = g.random.integer(0, x.rank());
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis,
               g.random.chance(0.5) ? other.shape()[g.random_axis(other)] : g.random.integer(1, 5));
  return moved(broadcast_to(unsqueeze(x.value, {axis}), shape), x);
}

Tracked slicing(Generator& g) {
  const Tracked x = g.with_axes();
  Shape starts;
  Shape shape;
  Ints steps;
  for (const Size& size : x.shape()) {
    const bool whole = g.random.chance(0.4);
    const int64_t step = whole ? 1 : g.random.pick({1, 1, 2, 3, -1, -1, -2});
    const Size cut =
        g.random.chance(0.3) ? floor_div(size, 2) : min(g.random.integer(0, 2), floor_div(size, 2));
    const Size skipped = whole ? 0 : cut;
    const Size length = size - (g.random.chance(0.3) ? 2 : 1) * skipped;
    starts.push_back(step > 0 ? skipped : max(0, size - skipped - 1));
    shape.push_back(ceil_div(length, std::abs(step)));
    steps.push_back(step);
  }
  return moved(slice(x.value, starts, shape, steps), x);
}

Tracked padding(Generator& g) {
  const Tracked x = g.with_axes();
  const Tracked fill = g.leaf({x.dtype(), {}});
  Shape low;
  Shape high;
  Ints interior;
  for (const Size& size : x.shape()) {
    low.emplace_back(g.random.pick({0, 0, 1, 3}));
    high.push_back(g.random.chance(0.15) ? mod(-size, 4) : g.random.pick({0, 0, 1, 2}));
    interior.push_back(g.random.pick({0, 0, 0, 0, 1, 2}));
  }
  return merged(pad(x.value, fill.value, low, high, interior), x, fill);
}

Tracked concatenation(Generator& g) {
  const Tracked x = g.with_axes();
  const int64_t axis = g.random_axis(x);
  Values parts{x.value};
  Tracked facts = x;
  for (int64_t more = g.random.integer(1, 3); more > 0; --more) {
    Shape shape = x.shape();
    if (g.random.chance(0.7)) shape[axis] = g.random.pick({0, 1, 2, 5, 8});
    const Tracked part = shape == x.shape() ? g.companion(x) : g.leaf({x.dtype(), shape});
    parts.insert(parts.begin() + g.random.integer(0, std::ssize(parts)),
                 broadcast_to(part.value, shape));
    facts = merged(x.value, facts, part);
  }
  return moved(concat(parts, axis), facts);
}

Tracked positions(Generator& g) {
  const Tracked x = g.with_axes();
  const int64_t axis = g.random_axis(x);
  const DType dtype = x.dtype() == DType::boolean ? DType::i64 : x.dtype();
  const Value value = g.random.chance(0.7) ? iota(g.graph, {dtype, x.shape()}, axis)
                                           : cast(size_value(g.graph, x.shape()[axis]), dtype);
  return cast(x, dtype) + exact(value, 0, g.ranges.most(x.shape()[axis]));
}

Tracked stored_copy(Generator& g) {
  const Tracked x = g.any();
  return moved(g.graph.add({.op = Op::copy, .operands = {x.value}}).result(), x);
}

/// Data without empty axes among those indexed, and indices that are in range.
struct Indexing {
  Tracked data;
  Values indices;
  int64_t axis;
  bool wrap;
};

Value index_into(Generator& g, const Size& size, const Shape& shape, bool wrap) {
  const SizeRange range = g.ranges.of(size);
  const bool any_type = std::ranges::any_of(g.options.dtypes, is_integer) && g.random.chance(0.6);
  const DType dtype = any_type ? g.random_dtype(is_integer) : DType::i64;
  if (range.low > 1 && range.low <= 100) {
    const auto count = static_cast<double>(range.low);
    return g.leaf({dtype, shape}, {wrap ? -count : 0, count - 1, false}, 0.7).value;
  }
  const Value any = cast(g.leaf({dtype, shape}, {-100, 100, true}, 0.7).value, DType::i64);
  const Value index = apply(Op::rem, any, size_value(g.graph, size));
  return wrap ? index : abs(index);
}

Indexing random_indexing(Generator& g) {
  Indexing indexing{.data = g.with_axes()};
  Tracked& data = indexing.data;
  indexing.axis = g.random_axis(data);
  indexing.wrap = g.random.chance(0.5);
  const int64_t count = indexing.axis + 1 < data.rank() && g.random.chance(0.3) ? 2 : 1;
  Shape shape(g.random.pick({0, 1, 1, 2}));
  for (Size& size : shape) size = g.random_size(0, shape.size() == 1 ? 17 : 4);
  for (int64_t axis = indexing.axis; axis < indexing.axis + count; ++axis) {
    if (g.ranges.of(data.shape()[axis]).low == 0) {
      Shape high(data.rank());
      high[axis] = 1;
      const Tracked fill = number(data, 1);
      data = merged(pad(data.value, fill.value, Shape(data.rank()), high), data, fill);
    }
    indexing.indices.push_back(index_into(g, data.shape()[axis], shape, indexing.wrap));
  }
  return indexing;
}

Op random_combiner(Generator& g, DType dtype) {
  if (dtype == DType::boolean) return g.random.pick({Op::bit_and, Op::bit_or});
  if (is_integer(dtype) && g.random.chance(0.2)) return g.random.pick({Op::bit_and, Op::bit_or});
  return g.random.pick({Op::add, Op::add, Op::add, Op::mul, Op::min, Op::max, Op::max});
}

Tracked gathering(Generator& g) {
  const auto [data, indices, axis, wrap] = random_indexing(g);
  return moved(gather(data.value, indices, axis, wrap), data);
}

Tracked scattering(Generator& g) {
  const auto [data, indices, axis, wrap] = random_indexing(g);
  const Shape& index_shape = indices.front().shape();
  Shape shape = data.shape();
  shape.erase(shape.begin() + axis, shape.begin() + axis + std::ssize(indices));
  shape.insert(shape.begin() + axis, index_shape.begin(), index_shape.end());
  const Tracked updates = g.leaf({data.dtype(), shape});
  if (g.random.chance(0.4)) {
    return merged(scatter(data.value, updates.value, indices, axis, wrap), data, updates);
  }
  const Op combine = random_combiner(g, data.dtype());
  const Tracked both =
      merged(scatter(data.value, updates.value, indices, axis, wrap, combine), data, updates);
  if (combine == Op::min || combine == Op::max) return both;
  // The order of the updates is fixed, so exact operands give an exact result.
  Tracked result = exact(both.value, -kInf, kInf);
  if (!both.is_exact() || both.contractible) throw GiveUp();
  result.contractible = is_float(data.dtype()) && combine == Op::mul;
  return result;
}

/// `x`, in a range in which sums and products of many floats stay accurate.
Tracked ready_to_combine(const Tracked& x, Op combine) {
  if (!is_float(x.dtype()) || combine == Op::min || combine == Op::max) return x;
  return combine == Op::add ? tame(x, 2) : tame(x, 2) * 0x1p-6 + 1;
}

Tracked reduction(Generator& g) {
  const Tracked x = g.with_axes();
  const Op combine = random_combiner(g, x.dtype());
  const Tracked terms = ready_to_combine(x, combine);
  Ints axes = g.random_permutation(x.rank());
  axes.resize(g.random.chance(0.6) ? 1 : g.random.integer(1, x.rank()));
  const SizeRange count = g.ranges.of(element_count(permuted(x.shape(), axes)));
  const bool keep_axes = g.random.chance(0.5);
  const Tracked result = combined(reduce(terms.value, combine, axes, keep_axes), terms, combine,
                                  static_cast<double>(count.high), count.low == 0);
  if (!keep_axes || x.dtype() == DType::boolean || g.random.chance(0.5)) return result;
  g.offer(result);
  return x - result;
}

Tracked arg_reduction(Generator& g) {
  const Tracked x = g.pick(
      [](const Tracked& x) { return x.is_exact() && x.rank() > 0 && x.dtype() != DType::boolean; });
  const int64_t axis = g.random_axis(x);
  const Op combine = g.random.pick({Op::min, Op::max});
  return decided_by(arg_reduce(x.value, combine, axis, g.random.chance(0.5)), x, 0,
                    g.ranges.most(x.shape()[axis]));
}

Tracked scanning(Generator& g) {
  const Tracked x = g.with_axes();
  const Op combine = random_combiner(g, x.dtype());
  const Tracked terms = ready_to_combine(x, combine);
  const int64_t axis = g.random_axis(x);
  return combined(scan(terms.value, combine, axis, g.random.chance(0.5)), terms, combine,
                  g.ranges.most(x.shape()[axis]), false);
}

Tracked window_reduction(Generator& g) {
  const Tracked x = g.with_axes();
  const Op combine = random_combiner(g, x.dtype());
  const Tracked terms = ready_to_combine(x, combine);
  Window window;
  for (const Size& size : x.shape()) {
    g.random.chance(0.6) ? window.slide_along(g, size) : window.skip_axis();
  }
  return combined(reduce_window(terms.value, combine, window.sizes, window.sliding), terms, combine,
                  window.taps(), window.may_be_empty);
}

}  // namespace

std::vector<StepKind> structure_steps() {
  return {{5, reshaping}, {5, transposition},   {2, broadcasting}, {5, slicing},
          {3, padding},   {4, concatenation},   {3, positions},    {1, stored_copy},
          {4, gathering}, {4, scattering},      {9, reduction},    {3, arg_reduction},
          {2, scanning},  {2, window_reduction}};
}

}  // namespace brz::testing
