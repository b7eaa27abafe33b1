#include "formulas/images/windows.h"

#include "formulas/formulas.h"
#include "formulas/integers.h"

namespace brz {
namespace {

/// Coordinates that are moved into a shape, and whether they were all in it.
struct Clamped {
  Values coordinates;
  Value is_inside;
};

Clamped clamp_into(const Values& coordinates, const Shape& shape) {
  Graph& graph = coordinates.front().graph();
  Clamped clamped{{}, scalar(graph, DType::boolean, 1)};
  for (size_t i = 0; i < shape.size(); ++i) {
    const Value inside = maximum(minimum(coordinates[i], size_value(graph, shape[i] - 1)), 0);
    clamped.coordinates.push_back(inside);
    clamped.is_inside = clamped.is_inside & equal(coordinates[i], inside);
  }
  return clamped;
}

/// The elements of the input in each window, which broadcast to `[places..., window...]`.
Clamped taps_of(Graph& graph, const Windows& windows) {
  const Sliding& sliding = windows.sliding;
  Values positions =
      grid_positions(graph, windows.places, sliding.strides, windows.window, sliding.dilations);
  for (int64_t i = 0; i < windows.rank(); ++i) {
    positions[i] = positions[i] - size_value(graph, sliding.low[i]);
  }
  return clamp_into(positions, windows.space);
}

Value for_each_channel(Value x) { return unsqueeze(x, {-1}); }

}  // namespace

void pad_to_same(Sliding& sliding, const Shape& space, const Shape& window, bool odd_in_front) {
  for (size_t i = 0; i < space.size(); ++i) {
    const Size last_start = (ceil_div(space[i], sliding.strides[i]) - 1) * sliding.strides[i];
    const Size total = max(last_start + window_span(window[i], sliding.dilations[i]) - space[i], 0);
    sliding.low[i] = odd_in_front ? ceil_div(total, 2) : floor_div(total, 2);
    sliding.high[i] = total - sliding.low[i];
  }
}

Shape add_overhang(Sliding& sliding, const Shape& window) {
  Shape overhang;
  for (size_t i = 0; i < window.size(); ++i) {
    const Size room = window_span(window[i], sliding.dilations[i]) - 1 - sliding.high[i];
    overhang.push_back(min(sliding.strides[i] - 1, max(room, 0)));
    sliding.high[i] += overhang[i];
  }
  return overhang;
}

Shape window_places(const Shape& space, const Shape& window, const Sliding& sliding) {
  Shape places;
  for (size_t i = 0; i < space.size(); ++i) {
    const Size room =
        sliding.low[i] + space[i] + sliding.high[i] - window_span(window[i], sliding.dilations[i]);
    places.push_back(floor_div(room, sliding.strides[i]) + 1);
  }
  return places;
}

Values grid_positions(Graph& graph, const Shape& outer, const Ints& outer_steps, const Shape& inner,
                      const Ints& inner_steps) {
  const int64_t rank = std::ssize(outer);
  Values positions;
  for (int64_t i = 0; i < rank; ++i) {
    positions.push_back(along_axis(count_to(graph, outer[i]), i, 2 * rank) * outer_steps[i] +
                        along_axis(count_to(graph, inner[i]), rank + i, 2 * rank) * inner_steps[i]);
  }
  return positions;
}

Value flat_position(const Values& coordinates, const Shape& shape) {
  Value position = coordinates.front();
  for (size_t i = 1; i < shape.size(); ++i) {
    position = position * size_value(position.graph(), shape[i]) + coordinates[i];
  }
  return position;
}

Shape space_of(Value x) { return sub_shape(x.shape(), 1, x.rank() - 1); }

Shape image_shape(const Size& batch, const Shape& space, const Size& channels) {
  return joined(joined({batch}, space), {channels});
}

Value with_some_space(Value x) {
  Shape high(x.rank(), 0);
  for (int64_t axis = 1; axis < x.rank() - 1; ++axis) high[axis] = max(1 - x.dim(axis), 0);
  return pad(x, 0, Shape(x.rank(), 0), high);
}

Value neighbour_sums(Value x, int64_t axis, int64_t before, int64_t after) {
  Ints window(x.rank(), 1);
  Sliding sliding{.low = Shape(x.rank(), 0), .high = Shape(x.rank(), 0)};
  window[axis] = checked_add(checked_add(before, after), 1);
  sliding.low[axis] = before;
  sliding.high[axis] = after;
  return reduce_window(x, Op::add, window, sliding);
}

Value Windows::patches(Value x, Operand fill) const {
  const Clamped taps = taps_of(x.graph(), *this);
  const Value elements = gather(x, taps.coordinates, 1, false);
  const Shape none(rank(), 0);
  if (sliding.low == none && sliding.high == none) return elements;
  return select(for_each_channel(taps.is_inside), elements, fill);
}

Ints Windows::tap_axes() const { return axes_between(1 + rank(), 1 + (2 * rank())); }

Value Windows::pooled(Value x, Op combine) const {
  const auto whole = [](const Ints& list) { return to_dims(image_shape(1, to_shape(list), 1)); };
  const Value y = reduce_window(x, combine, whole(to_dims(window)),
                                {whole(sliding.strides), whole(sliding.dilations),
                                 image_shape(0, sliding.low, 0), image_shape(0, sliding.high, 0)});
  // The sizes are these already, but symbolic padding hides that.
  return reshape(y, image_shape(x.dim(0), places, x.dim(-1)));
}

Value Windows::counts(Graph& graph, DType dtype) const {
  const Shape none(rank(), 0);
  if (sliding.low == none && sliding.high == none)
    return size_as(graph, element_count(window), dtype);
  return pooled(full(graph, {dtype, image_shape(1, space, 1)}, 1), Op::add);
}

Value Windows::routed(Value gradient, Value winners) const {
  // Narrow positions fill a vector as floats do.
  const DType dtype = provably_le(element_count(space), INT32_MAX) ? DType::i32 : DType::i64;
  winners = cast(winners, dtype);
  return sum_over_covers(gradient.graph(), [&](const Cover& cover) {
    return select(equal(cover.of_window(winners), cast(cover.position, dtype)),
                  cover.of_window(gradient), 0);
  });
}

Value Windows::positions_of_maxima(Value x, Value maxima) const {
  const Clamped taps = taps_of(x.graph(), *this);
  const Value candidates = gather(x, taps.coordinates, 1, false);
  const Value is_maximum = equal(candidates, unsqueeze(maxima, tap_axes())) | is_nan(candidates);
  const Value last = size_value(x.graph(), element_count(space) - 1);
  const Value positions = select(taps.is_inside, flat_position(taps.coordinates, space), last);
  return reduce(select(is_maximum, for_each_channel(positions), last), Op::min, tap_axes());
}

Value Windows::sum_over_covers(Graph& graph, const std::function<Value(const Cover&)>& term) const {
  Values positions;
  Values taps;
  Values covers;
  Value is_covered = scalar(graph, DType::boolean, 1);
  for (int64_t i = 0; i < rank(); ++i) {
    const int64_t stride = sliding.strides[i];
    const auto each_of = [&](const Size& count) {
      return along_axis(count_to(graph, count), rank() + i, 2 * rank());
    };
    positions.push_back(along_axis(count_to(graph, space[i]), i, 2 * rank()));
    const Value padded = positions[i] + size_value(graph, sliding.low[i]);
    // Without a dilation, only every stride-th tap can meet an element.
    taps.push_back(sliding.dilations[i] == 1 ? apply(Op::rem, padded, stride) +
                                                   each_of(ceil_div(window[i], stride)) * stride
                                             : each_of(window[i]));
    const Value start = padded - taps[i] * sliding.dilations[i];
    covers.push_back(start / stride);
    is_covered =
        is_covered & equal(covers[i] * stride, start) & (taps[i] < size_value(graph, window[i]));
  }
  const Clamped inside = clamp_into(covers, places);
  const Value terms =
      term({[&](Value x) { return gather(with_some_space(x), inside.coordinates, 1, false); },
            [&](Value x) { return unsqueeze(x, tap_axes()); },
            for_each_channel(flat_position(positions, space)),
            for_each_channel(flat_position(taps, window))});
  is_covered = is_covered & inside.is_inside & (size_value(graph, element_count(places)) > 0);
  return reduce(select(for_each_channel(is_covered), terms, 0), Op::add, tap_axes());
}

}  // namespace brz
