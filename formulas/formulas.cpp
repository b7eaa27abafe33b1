#include "formulas/formulas.h"

#include "ir/analysis/contents.h"

namespace brz {
namespace {

Value minus_maximum(Value x, int64_t axis) { return x - reduce(x, Op::max, {axis}, true); }

/// The remainders as sizes, where the dividends are known and the one divisor is positive.
Value known_mod(Value a, Value divisor) {
  std::optional<Shape> contents = known_contents(a);
  const std::optional<Shape> by = known_contents(divisor);
  if (!contents || !by || by->size() != 1 || divisor.rank() > a.rank() ||
      divisor.dtype() != a.dtype() || !provably_le(1, by->front())) {
    return {};
  }
  for (Size& element : *contents) element = mod(element, by->front());
  return sizes(a.graph(), a.type(), *contents);
}

/// The sum of 64-bit integers may not fit 64 bits, so their halves are summed apart.
Value mean_of_wide_integers(Value x, const Ints& axes, bool keep_axes) {
  constexpr int kHalf = 32;
  const auto sum = [&](Value halves) { return reduce(halves, Op::add, axes, keep_axes); };
  const auto as_unsigned = [](Value value) { return cast(value, DType::u64); };
  const Value count = size_as(x.graph(), count_along(x, axes), x.dtype());
  const Value high = sum(shift_right(x, kHalf));
  const Value quotient = floor_divide(high, count);
  const Value rest =
      shift_left(as_unsigned(high - quotient * count), kHalf) + as_unsigned(sum(x & UINT32_MAX));
  const Value floored = shift_left(quotient, kHalf) + cast(rest / as_unsigned(count), x.dtype());
  const Value is_inexact = not_equal(apply(Op::rem, rest, as_unsigned(count)), 0);
  return floored + cast(is_inexact & (floored < 0), x.dtype());
}

void require_float(Value x) {
  if (!is_float(x.dtype())) fail_invalid("its input is {}, but must hold floats", x.type());
}

}  // namespace

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1.ffcp15;
    case DType::bf16: return 0x1.fep127;
    case DType::f32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
  }
}

Value size_as(Graph& graph, const Size& size, DType dtype) {
  if (size.is_constant() && is_float(dtype)) {
    return scalar(graph, dtype, static_cast<double>(size.constant()));
  }
  return cast(size_value(graph, size), dtype);
}

Value constant_vector(Graph& graph, DType dtype, const Ints& elements) {
  return constant(graph, Tensor::from_ints(dtype, {std::ssize(elements)}, elements));
}

Value count_to(Graph& graph, const Size& count) { return iota(graph, {DType::i64, {count}}, 0); }

Value along_axis(Value vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[normalize_axis(axis, rank)] = element_count(vector.shape());
  return reshape(vector, shape);
}

Value index_along(Value x, int64_t axis) {
  axis = normalize_axis(axis, x.rank());
  Shape shape(x.rank(), 1);
  shape[axis] = x.dim(axis);
  return iota(x.graph(), {DType::i64, shape}, axis);
}

Shape sub_shape(const Shape& shape, int64_t first, int64_t end) {
  return {shape.begin() + first, shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

void require_equal(Graph& graph, const Size& a, const Size& b, const std::string& message) {
  require_nonnegative(graph, min(a - b, b - a), message);
}

Value with_shape(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::string message = fmt::format("{} must have the shape [{}]", x.type(), join(shape));
  if (x.rank() != std::ssize(shape)) fail_invalid("{}", message);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require_equal(x.graph(), x.dim(axis), shape[axis], message);
  }
  return reshape_by_axes(x, shape);
}

Value reshape_by_axes(Value x, const Shape& shape) {
  if (x.rank() != std::ssize(shape)) return reshape(x, shape);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape next = x.shape();
    next[axis] = shape[axis];
    x = reshape(x, std::move(next));
  }
  return x;
}

Value take(Value x, int64_t axis, const Size& position) {
  return squeeze(slice_axis(x, axis, position, 1), {axis});
}

Value pick(Value x, int64_t axis, Value indices, bool wrap) {
  if (x.dim(axis) != 0) return gather(x, {indices}, axis, wrap);
  const Shape shape = joined(joined(sub_shape(x.shape(), 0, axis), indices.shape()),
                             sub_shape(x.shape(), axis + 1, x.rank()));
  check(equal(size_value(x.graph(), element_count(shape)), 0), "an empty axis is indexed");
  return full(x.graph(), {x.dtype(), shape}, 0);
}

Values cut_into(Value x, int64_t axis, const Shape& sizes) {
  Values parts;
  Size start = 0;
  for (const Size& size : sizes) {
    parts.push_back(slice_axis(x, axis, start, size));
    start += size;
  }
  require_nonnegative(
      x.graph(), start - x.dim(axis),
      fmt::format("parts of sizes {} do not add up to {}", join(sizes), x.dim(axis)));
  return parts;
}

Value reverse(Value x, int64_t axis) {
  return slice_axis(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Value repeat(Value x, int64_t axis, int64_t count) {
  if (count == 1) return x;
  const Value spaced = unsqueeze(x, {axis + 1});
  Shape repeated = spaced.shape();
  Shape merged = x.shape();
  repeated[axis + 1] = count;
  merged[axis] *= count;
  return reshape(broadcast_to(spaced, repeated), merged);
}

Value pad_or_crop(Value x, Operand fill, const Shape& low, const Shape& high) {
  Shape added_low;
  Shape added_high;
  Shape starts;
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    added_low.push_back(max(low[axis], 0));
    added_high.push_back(max(high[axis], 0));
    starts.push_back(max(-low[axis], 0));
    shape.push_back(low[axis] + x.dim(axis) + high[axis]);
  }
  return slice(pad(x, fill, added_low, added_high), starts, shape, Ints(x.rank(), 1));
}

Value pad_axis(Value x, Operand fill, int64_t axis, const Size& low, const Size& high) {
  axis = normalize_axis(axis, x.rank());
  Shape lows(x.rank(), 0);
  Shape highs(x.rank(), 0);
  lows[axis] = low;
  highs[axis] = high;
  return pad_or_crop(x, fill, lows, highs);
}

Value floor_mod(Value a, Operand b) {
  const Value divisor = b.value ? b.value : scalar(a.graph(), a.dtype(), b.number);
  if (const Value known = known_mod(a, divisor)) return known;
  const Value rest = apply(Op::rem, a, divisor);
  if (is_unsigned(a.dtype())) return rest;
  const Value is_zero = equal(rest, 0);
  const Value moved = select(~is_zero & not_equal(rest < 0, divisor < 0), rest + divisor, rest);
  if (!is_float(a.dtype())) return moved;
  return select(is_zero, apply(Op::sign, divisor) * 0, moved);
}

Value floor_divide(Value a, Value b) {
  const Value quotient = a / b;
  if (is_unsigned(a.dtype())) return quotient;
  return quotient - cast(not_equal(quotient * b, a) & not_equal(a < 0, b < 0), a.dtype());
}

// Adding -0 changes no sum, not even the sign of a zero.
Value weighted(Value x, Value weight) { return select(equal(weight, 0), -0.0, x * weight); }

Value cubic_weight(Value distance, double coefficient) {
  const Value near = (distance * (coefficient + 2) - (coefficient + 3)) * square(distance) + 1;
  const Value far = (((distance - 5) * distance + 8) * distance - 4) * coefficient;
  return select(distance < 1, near, select(distance < 2, far, 0));
}

Size count_along(Value x, const Ints& axes) {
  Size count = 1;
  for (const int64_t axis : axes) count *= x.dim(axis);
  return count;
}

Value mean(Value x, const Ints& axes, bool keep_axes) {
  const DType dtype = x.dtype();
  if (dtype == DType::i64 || dtype == DType::u64) return mean_of_wide_integers(x, axes, keep_axes);
  const Value terms = is_integer(dtype) ? cast(x, DType::i64) : widen(x);
  const Value sum = reduce(terms, Op::add, axes, keep_axes);
  return cast(sum / size_as(x.graph(), count_along(x, axes), sum.dtype()), dtype);
}

Value log_sum_exp(Value x, const Ints& axes, bool keep_axes) {
  const Value largest = reduce(x, Op::max, axes, true);
  const Value shift = select(abs(largest) < kInfinity, largest, 0);
  const Value result = log(reduce(exp(x - shift), Op::add, axes, true)) + shift;
  return keep_axes ? result : squeeze(result, axes);
}

Value softmax(Value x, int64_t axis) {
  require_float(x);
  axis = normalize_axis(axis, x.rank());
  return composite(Op::softmax, {{"axis", axis}}, {x}, [&](const Values& in) -> Values {
    const Value powers = exp(minus_maximum(widen(in[0]), axis));
    return {cast(powers * (1 / reduce(powers, Op::add, {axis}, true)), x.dtype())};
  })[0];
}

Value log_softmax(Value x, int64_t axis) {
  require_float(x);
  axis = normalize_axis(axis, x.rank());
  return composite(Op::log_softmax, {{"axis", axis}}, {x}, [&](const Values& in) -> Values {
    const Value shifted = minus_maximum(widen(in[0]), axis);
    // The maximum's term of 1 stays out of the sum, or it would swallow a tiny loss.
    const Value is_largest = equal(shifted, 0);
    const Value others = reduce(select(is_largest, 0, exp(shifted)), Op::add, {axis}, true);
    const Value ties = reduce(cast(is_largest, shifted.dtype()), Op::add, {axis}, true) - 1;
    return {cast(shifted - log1p(others + ties), x.dtype())};
  })[0];
}

}  // namespace brz
