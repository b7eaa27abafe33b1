#include "formulas/images/sampling.h"

#include "formulas/formulas.h"

namespace brz {
namespace {

using Border = Sampler::Border;
using Filter = Sampler::Filter;

constexpr size_t kMaxTaps = 256;

/// One of the elements around a position.
struct Tap {
  Values indices;
  Value weight;
  Value is_inside;  // null where every tap counts
};

Value index_within(Value index, const Size& size, Border border) {
  const Value last = size_value(index.graph(), size - 1);
  if (border == Border::mirror_at_centers) return last - abs(floor_mod(index, last * 2) - last);
  if (border != Border::mirror_at_edges) return clamp(index, 0, last);
  const Value phase = floor_mod(index, last * 2 + 2);
  return minimum(phase, last * 2 + 1 - phase);
}

std::vector<Tap> taps_on_axis(Value position, const Size& size, const Sampler& sampler) {
  std::vector<Tap> taps;
  const auto add = [&](Value place, Value weight) {
    const Value index = cast(place, DType::i64);
    const Value within = index_within(index, size, sampler.border);
    taps.push_back(
        {{within}, weight, sampler.border == Border::zeros ? equal(index, within) : Value()});
  };
  if (sampler.filter == Filter::nearest) {
    add(apply(Op::round, position), scalar(position.graph(), position.dtype(), 1));
    return taps;
  }
  const Value base = floor(position);
  const Value fraction = position - base;
  if (sampler.filter == Filter::linear) {
    add(base, 1 - fraction);
    add(base + 1, fraction);
    return taps;
  }
  for (const int offset : {-1, 0, 1, 2})
    add(base + offset, cubic_weight(abs(fraction - offset), -0.75));
  return taps;
}

std::vector<Tap> all_pairs(const std::vector<Tap>& outer, const std::vector<Tap>& inner) {
  std::vector<Tap> taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) {
      Tap& tap = taps.emplace_back(a);
      tap.indices.push_back(b.indices.front());
      tap.weight = a.weight ? a.weight * b.weight : b.weight;
      tap.is_inside = a.is_inside ? a.is_inside & b.is_inside : b.is_inside;
    }
  }
  return taps;
}

std::vector<Tap> all_taps(const Shape& shape, const Values& planes, const Values& positions,
                          const Sampler& sampler) {
  std::vector<Tap> taps = {{planes, {}, {}}};
  for (const Value position : positions) {
    taps = all_pairs(taps, taps_on_axis(position, shape[taps[0].indices.size()], sampler));
    if (taps.size() > kMaxTaps)
      fail_unsupported("interpolating on {} axes is not supported", positions.size());
  }
  return taps;
}

Value term_of(Value x, const Tap& tap, Value fill = {}) {
  const Value weight = unsqueeze(tap.weight, {-1});
  if (!tap.is_inside) return weighted(x, weight);
  const Value counts = unsqueeze(tap.is_inside & not_equal(tap.weight, 0), {-1});
  return select(counts, x * weight, fill ? Operand(weighted(fill, weight)) : Operand(0));
}

}  // namespace

Value sample(Value x, const Values& planes, const Values& positions, const Sampler& sampler,
             Value fill) {
  Value result;
  for (const Tap& tap : all_taps(x.shape(), planes, positions, sampler)) {
    const Value term = term_of(gather(x, tap.indices, 0, false), tap, fill);
    result = result ? apply(sampler.combine, result, term) : term;
  }
  return result;
}

Value sample_gradient(const Shape& shape, Value gradient, const Values& planes,
                      const Values& positions, const Sampler& sampler) {
  Value sums = full(gradient.graph(), {gradient.dtype(), shape}, 0);
  for (const Tap& tap : all_taps(shape, planes, positions, sampler)) {
    sums = scatter(sums, term_of(gradient, tap), tap.indices, 0, false, Op::add);
  }
  return sums;
}

Values positions_in_grid(Value grid, const Shape& space, bool aligns_corners) {
  const int64_t rank = std::ssize(space);
  Values positions;
  for (int64_t i = 0; i < rank; ++i) {
    const Value doubled = take(grid, -1, rank - 1 - i) + 1;
    const Value size = size_as(grid.graph(), space[i], grid.dtype());
    positions.push_back(aligns_corners ? doubled * 0.5 * (size - 1) : (doubled * size - 1) * 0.5);
  }
  return positions;
}

Value sample_grid(Value image, Value grid, bool aligns_corners, const Sampler& sampler) {
  const Values positions =
      positions_in_grid(grid, sub_shape(image.shape(), 2, image.rank()), aligns_corners);
  return move_axis(
      sample(move_axis(image, 1, -1), {index_along(positions[0], 0)}, positions, sampler), -1, 1);
}

}  // namespace brz
