// Functions that the rules of many ops build on, written with the graph builder.
#pragma once

#include <cmath>
#include <limits>

#include "ir/builder.h"

namespace brz {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A 16-bit float as f32, and anything else as it is.
inline Value widen(Value x) { return cast(x, accumulator_dtype(x.dtype())); }

inline Value is_nan(Value x) { return not_equal(x, x); }
inline Value square(Value x) { return x * x; }
inline Value shift_left(Value x, Operand amount) { return apply(Op::shl, x, amount); }
inline Value shift_right(Value x, Operand amount) { return apply(Op::shr, x, amount); }

double largest_finite(DType dtype);
/// Whether an attribute can take part in integer arithmetic.
inline bool is_small_whole_number(float number) {
  return std::floor(number) == number && std::abs(number) < 0x1p31F;
}

/// A size as a scalar of this type.
Value size_as(Graph& graph, const Size& size, DType dtype);
Value constant_vector(Graph& graph, DType dtype, const Ints& elements);
/// The i64 vector 0, 1, ..., count - 1.
Value count_to(Graph& graph, const Size& count);
/// A vector, shaped to broadcast along one axis of a tensor of this rank.
Value along_axis(Value vector, int64_t axis, int64_t rank);
/// The index on `axis`, as i64, shaped to broadcast against `x`.
Value index_along(Value x, int64_t axis);

Shape sub_shape(const Shape& shape, int64_t first, int64_t end);
/// The shape without its first axis, and without its last.
inline Shape row_shape(Value rows) { return sub_shape(rows.shape(), 1, rows.rank()); }
inline Shape outer_shape(Value x) { return sub_shape(x.shape(), 0, x.rank() - 1); }
Shape joined(Shape front, const Shape& back);

inline Value flattened(Value x) { return reshape(x, {element_count(x.shape())}); }
/// Requires `a == b`: now if that can be decided, or else at run time.
void require_equal(Graph& graph, const Size& a, const Size& b, const std::string& message);
/// `x`, which is likewise required to have this shape.
Value with_shape(Value x, const Shape& shape);
/// A reshape that changes one size at a time, so that passes can see that no element moves to
/// another axis. To another rank it is a plain one.
Value reshape_by_axes(Value x, const Shape& shape);
/// `x` at one position of an axis, without that axis.
Value take(Value x, int64_t axis, const Size& position);
/// `gather` on one axis. Indexing an axis that is known to be empty fails only if it is reached,
/// as it may be in a loop that never runs.
Value pick(Value x, int64_t axis, Value indices, bool wrap = false);
/// Slices of these sizes in a row, which are required to fill the axis.
Values cut_into(Value x, int64_t axis, const Shape& sizes);
Value reverse(Value x, int64_t axis);
/// Each element `count` times in a row. The axis counts from the front.
Value repeat(Value x, int64_t axis, int64_t count);
/// Like `pad`, but a negative amount removes elements.
Value pad_or_crop(Value x, Operand fill, const Shape& low, const Shape& high);
Value pad_axis(Value x, Operand fill, int64_t axis, const Size& low, const Size& high);

/// The remainder with the divisor's sign, and the quotient of integers rounded down.
Value floor_mod(Value a, Operand b);
Value floor_divide(Value a, Value b);

/// `x * weight`, but no NaN or infinity gets through a weight of 0.
Value weighted(Value x, Value weight);
/// The weight of a sample at this distance, in Keys' cubic convolution.
Value cubic_weight(Value distance, double coefficient);

/// How many elements a reduction over these axes combines.
Size count_along(Value x, const Ints& axes);
/// The mean of integers is exact, and rounded toward zero.
Value mean(Value x, const Ints& axes, bool keep_axes = true);
Value log_sum_exp(Value x, const Ints& axes, bool keep_axes);

// Composites. They compute 16-bit floats in f32.
Value softmax(Value x, int64_t axis);
Value log_softmax(Value x, int64_t axis);

}  // namespace brz
