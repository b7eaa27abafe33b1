// Builds graphs in the notation of NumPy. Each function appends to the region being built of its
// operands' graph, may return an operand where there is nothing to do, and throws an `Error` where
// the operands do not fit. Negative axes count from the end. Results with known contents
// (ir/analysis/contents.h) become `constant` or `sizes` nodes at once.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace brz {

/// `axis` counted from the front. Throws if it is out of range.
int64_t normalize_axis(int64_t axis, int64_t rank);
/// Appends `name = 1` if `set`. A flag that is not set is left out.
Attributes with_flag(Attributes attributes, std::string_view name, bool set);

// Leaves.
Value constant(Graph& graph, Tensor tensor);
Value scalar(Graph& graph, DType dtype, double number);
Value full(Graph& graph, const Type& type, double number);
Value iota(Graph& graph, Type type, int64_t axis);
/// A tensor of the static `type` with these elements.
Value sizes(Graph& graph, Type type, Shape elements);
/// An i64 scalar, and an i64 vector.
Value size_value(Graph& graph, const Size& size);
Value shape_value(Graph& graph, const Shape& shape);

/// A value, or a number that takes the element type of the values beside it.
struct Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  Operand(Value value) : value(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : number(static_cast<double>(number)) {}
  // NOLINTEND(google-explicit-constructor)

  Value value;
  double number = 0;
};

// Scalar ops. Operands are broadcast against each other, but never converted.
Value apply(Op op, Value x);
Value apply(Op op, Operand a, Operand b);
Value select(Value condition, Operand if_true, Operand if_false);
Value cast(Value x, DType dtype);
Value bitcast(Value x, DType dtype);

inline Value operator-(Value x) { return apply(Op::neg, x); }
inline Value operator~(Value x) { return apply(Op::bit_not, x); }
inline Value operator+(Operand a, Operand b) { return apply(Op::add, a, b); }
inline Value operator-(Operand a, Operand b) { return apply(Op::sub, a, b); }
inline Value operator*(Operand a, Operand b) { return apply(Op::mul, a, b); }
inline Value operator/(Operand a, Operand b) { return apply(Op::div, a, b); }
inline Value operator&(Value a, Operand b) { return apply(Op::bit_and, a, b); }
inline Value operator|(Value a, Operand b) { return apply(Op::bit_or, a, b); }
inline Value operator^(Value a, Operand b) { return apply(Op::bit_xor, a, b); }
inline Value operator<(Value a, Operand b) { return apply(Op::lt, a, b); }
inline Value operator<=(Value a, Operand b) { return apply(Op::le, a, b); }
inline Value operator>(Value a, Operand b) { return apply(Op::gt, a, b); }
inline Value operator>=(Value a, Operand b) { return apply(Op::ge, a, b); }
// `==` on values compares their identity.
inline Value equal(Value a, Operand b) { return apply(Op::eq, a, b); }
inline Value not_equal(Value a, Operand b) { return apply(Op::ne, a, b); }
inline Value minimum(Operand a, Operand b) { return apply(Op::min, a, b); }
inline Value maximum(Operand a, Operand b) { return apply(Op::max, a, b); }
inline Value clamp(Value x, Operand low, Operand high) { return minimum(maximum(x, low), high); }
inline Value pow(Value a, Operand b) { return apply(Op::pow, a, b); }
inline Value abs(Value x) { return apply(Op::abs, x); }
inline Value floor(Value x) { return apply(Op::floor, x); }
inline Value sqrt(Value x) { return apply(Op::sqrt, x); }
inline Value exp(Value x) { return apply(Op::exp, x); }
inline Value expm1(Value x) { return apply(Op::expm1, x); }
inline Value log(Value x) { return apply(Op::log, x); }
inline Value log1p(Value x) { return apply(Op::log1p, x); }
inline Value tanh(Value x) { return apply(Op::tanh, x); }
inline Value erf(Value x) { return apply(Op::erf, x); }
inline Value logistic(Value x) { return apply(Op::logistic, x); }

// Re-indexing.
/// This also requires that one size equals another: the element counts are compared at run time.
Value reshape(Value x, Shape shape);
/// `x`, laid out in memory: no rewrite or fusion looks through it.
Value stored(Value x);
/// Inserts axes of size 1 at these positions of the result.
Value unsqueeze(Value x, const Ints& axes);
Value squeeze(Value x, const Ints& axes);
Value transpose(Value x, Ints permutation);
Value move_axis(Value x, int64_t from, int64_t to);
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value broadcast_to(Value x, Shape shape);
Value slice(Value x, Shape starts, Shape shape, Ints steps);
Value slice_axis(Value x, int64_t axis, const Size& start, const Size& size, int64_t step = 1);
Value pad(Value x, Operand fill, Shape low, Shape high, Ints interior = {});
/// The other axes are required to agree at run time where that cannot be proved.
Value concat(Values parts, int64_t axis);
/// The index tensors are broadcast against each other.
Value gather(Value data, Values indices, int64_t axis, bool wrap);
Value scatter(Value data, Value updates, Values indices, int64_t axis, bool wrap,
              std::optional<Op> combine = {});

// Reductions and products.
Value reduce(Value x, Op combine, Ints axes, bool keep_axes = false);
Value arg_reduce(Value x, Op combine, int64_t axis, bool last = false);
Value scan(Value x, Op combine, int64_t axis, bool reverse = false);

/// How a window moves. Empty members mean strides and dilations of 1, and no padding.
struct Sliding {
  Ints strides;
  Ints dilations;
  Shape low;
  Shape high;
};
Sliding sliding_of(const Node& node);
Value reduce_window(Value x, Op combine, Ints window, Sliding sliding);
/// Channels last: see Op::conv.
Value conv(Value x, Value weights, Sliding sliding, int64_t groups = 1);
/// See Op::dot.
Value dot(Value a, Value b);
/// NumPy's matmul, with its vectors and its broadcast batch axes.
Value matmul(Value a, Value b);

// Control flow. Sizes on which the branches disagree become fresh symbols.
Values branch(Value condition, const std::function<Values()>& if_true,
              const std::function<Values()>& if_false);
/// `body` maps the carried values to the next condition and the next values. It is called again,
/// with fresh symbols, when it changes a carried size.
Values loop(Value condition, const Values& initial,
            const std::function<Values(const Values&)>& body);
/// Fails the run with `message` unless the bool scalar is true.
void check(Value condition, std::string message);
/// Requires `slack >= 0`: now if that can be decided, and otherwise at run time.
void require_nonnegative(Graph& graph, const Size& slack, std::string message);
/// The value of an integer tensor of one element as a size: its known contents, or a fresh symbol,
/// which cannot be negative.
Size to_size(Value x, std::string_view hint = "n");

// Opaque ops: see ir/op.h.
/// The node defines a fresh symbol for each of `size_hints`.
Node& add_opaque(Op op, Values operands, Attributes attributes = {},
                 std::initializer_list<std::string_view> size_hints = {});
Value nonzero(Value x);
Values top_k(Value x, int64_t axis, const Size& count, bool smallest);
Values unique(Value x, bool sorted);
Value non_max_suppression(Value boxes, Value scores, Value most, Value overlap_limit,
                          Value score_limit);
Value dft(Value x, bool inverse);
Value det(Value x);

/// A node of one of the kinds in ir/composites.cpp. `decomposition` gets stand-ins for the
/// operands.
Values composite(Op kind, Attributes attributes, const Values& operands,
                 const std::function<Values(const Values&)>& decomposition);

}  // namespace brz
