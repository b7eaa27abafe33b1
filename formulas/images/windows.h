// Windows that slide over the spatial axes of `x[n, space..., c]`, for convolutions and pools.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace brz {

/// How many elements a dilated window spans.
inline Size window_span(const Size& window, int64_t dilation) {
  return (window - 1) * dilation + 1;
}

/// Pads so that a window starts at every stride. An odd element goes behind, or else in front.
void pad_to_same(Sliding& sliding, const Shape& space, const Shape& window,
                 bool odd_in_front = false);

/// Adds room for one more partial window, unless that would start beyond the input. Gives what it
/// has added to the high padding.
Shape add_overhang(Sliding& sliding, const Shape& window);

/// How many places the window takes on each axis.
Shape window_places(const Shape& space, const Shape& window, const Sliding& sliding);

/// For each axis, the sums of a multiple of its outer step and one of its inner step. Together they
/// broadcast to `[outer..., inner...]`.
Values grid_positions(Graph& graph, const Shape& outer, const Ints& outer_steps, const Shape& inner,
                      const Ints& inner_steps);

/// The position in row-major order of the element of `shape` at these coordinates.
Value flat_position(const Values& coordinates, const Shape& shape);

/// The sizes of `x[n, space..., c]` between the first and the last.
Shape space_of(Value x);
/// `[n, space..., c]`.
Shape image_shape(const Size& batch, const Shape& space, const Size& channels);

/// `x`, with a zero on each spatial axis that is empty.
Value with_some_space(Value x);

/// Each element's sum with those before and after it on one axis.
Value neighbour_sums(Value x, int64_t axis, int64_t before, int64_t after);

struct Windows {
  Shape window;
  Sliding sliding;
  Shape space;
  Shape places;

  int64_t rank() const { return std::ssize(window); }

  /// Whether each window is the one element at its own place.
  bool is_pointwise() const {
    return element_count(window) == 1 && places == space && sliding.low == Shape(rank(), 0) &&
           sliding.strides == Ints(rank(), 1);
  }

  /// The elements of each window as `[n, places..., window..., c]`, with `fill` for the padding.
  Value patches(Value x, Operand fill) const;
  /// Where the axes of the window lie in the result of `patches`.
  Ints tap_axes() const;

  Value pooled(Value x, Op combine) const;
  /// How many elements of the input each window has. The padding does not count.
  Value counts(Graph& graph, DType dtype) const;
  /// Gives each window's gradient to the element at its position in the flattened space.
  Value routed(Value gradient, Value winners) const;

  /// For each of `maxima[n, places..., c]`, where in the flattened space it first stands, as i64.
  Value positions_of_maxima(Value x, Value maxima) const;

  /// One of the windows that cover an element of the input.
  struct Cover {
    /// Reads that window's element of a tensor `[n, places..., c]`.
    std::function<Value(Value)> of_window;
    /// Reads the element's own place in a tensor `[n, space..., c]`.
    std::function<Value(Value)> of_input;
    Value position;  // of the element in the flattened space
    Value tap;       // of the element in the flattened window
  };
  /// For each element of the input, the sum of `term` over the windows that cover it. Gradients are
  /// gathered in this way, since a scatter runs on one thread.
  Value sum_over_covers(Graph& graph, const std::function<Value(const Cover&)>& term) const;
};

}  // namespace brz
