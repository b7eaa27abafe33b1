// Fourier transforms, and the arithmetic that spectra and rotary embeddings need.
#include <numbers>

#include "formulas/numbers/elementary.h"
#include "formulas/numbers/fourier.h"
#include "importers/torch/rules.h"

namespace brz::aten {
namespace {

enum class Normalization : uint8_t { none, by_root, by_length };

Value real_part(Value pairs) { return take(pairs, pairs.rank() - 1, 0); }
Value imaginary_part(Value pairs) { return take(pairs, pairs.rank() - 1, 1); }

Value paired(Value real, Value imaginary) {
  const Shape shape = broadcast_shapes(real.shape(), imaginary.shape());
  return concat(
      {unsqueeze(broadcast_to(real, shape), {-1}), unsqueeze(broadcast_to(imaginary, shape), {-1})},
      -1);
}

/// A complex number is given as a list of its parts.
Value pairs_of(const AtenNode& node, int index) {
  if (node.is_list(index))
    return constant(node.graph(),
                    Tensor::from_doubles(node.working_dtype(), {2}, node.reals(index)));
  const Value x = node.operand(index);
  return node.is_complex(index) ? x : paired(x, scalar(node.graph(), x.dtype(), 0));
}

/// The IR's inverse has divided by the length already.
Value normalized(const AtenNode& node, Value x, bool inverse) {
  const Value length = size_as(node.graph(), count_along(x, node.integers("dim")), x.dtype());
  const auto how = static_cast<Normalization>(node.integer("normalization"));
  if (how == Normalization::by_root) return inverse ? x * sqrt(length) : x / sqrt(length);
  if (how == Normalization::by_length) return inverse ? x : x / length;
  return inverse ? x * length : x;
}

Value transform(const AtenNode& node) {
  const bool inverse = node.has("forward") && !node.flag("forward");
  const Value spectrum =
      normalized(node, dft_along(pairs_of(node, 0), node.integers("dim"), inverse), inverse);
  return slice(spectrum, Shape(spectrum.rank(), 0), node.shape(), Ints(spectrum.rank(), 1));
}

Value inverse_real_transform(const AtenNode& node) {
  Ints axes = node.integers("dim");
  const int64_t last = axes.back();
  axes.pop_back();
  const Value half = move_axis(dft_along(pairs_of(node, 0), axes, true), last, -2);
  const Value signal = real_part(real_signal_of(half, node.shape()[last]));
  return normalized(node, move_axis(signal, -1, last), true);
}

template <Op op>
Value sum(const AtenNode& node) {
  const Value other = pairs_of(node, 1);
  return apply(op, pairs_of(node, 0),
               node.known_real("alpha") == 1 ? other : other * node.operand("alpha"));
}

template <Value (*multiply)(Value, Value)>
Value product(const AtenNode& node) {
  const Value a = pairs_of(node, 0);
  const Value b = pairs_of(node, 1);
  return paired(
      multiply(real_part(a), real_part(b)) - multiply(imaginary_part(a), imaginary_part(b)),
      multiply(real_part(a), imaginary_part(b)) + multiply(imaginary_part(a), real_part(b)));
}

Value times(Value a, Value b) { return a * b; }
Value times_matrix(Value a, Value b) { return matmul(a, b); }

/// By Smith's method, which divides by the divisor's larger part first and so does not overflow.
Value quotient(const AtenNode& node) {
  const Value x = pairs_of(node, 0);
  const Value y = pairs_of(node, 1);
  const Value is_wide = abs(real_part(y)) >= abs(imaginary_part(y));
  const auto ordered = [&](Value pairs) {
    return std::pair(select(is_wide, real_part(pairs), imaginary_part(pairs)),
                     select(is_wide, imaginary_part(pairs), real_part(pairs)));
  };
  const auto [a, b] = ordered(x);
  const auto [larger, smaller] = ordered(y);
  const Value ratio = select(equal(larger, 0), 0, smaller / larger);
  const Value divisor = larger + smaller * ratio;
  const Value imaginary = (b - a * ratio) / divisor;
  return paired((a + b * ratio) / divisor, select(is_wide, imaginary, -imaginary));
}

Value direction(const AtenNode& node) {
  const Value x = node.operand(0);
  const Value length = unsqueeze(hypotenuse(real_part(x), imaginary_part(x)), {-1});
  return select(equal(length, 0), 0, x / length);
}

/// That of -0 is pi.
Value angle_of(const AtenNode& node) {
  const Value x = node.operand(0);
  return node.is_complex(0) ? apply(Op::atan2, imaginary_part(x), real_part(x))
                            : select(not_equal(x, x), x,
                                     cast((x < 0) | (1 / x < 0), x.dtype()) * std::numbers::pi);
}

Value chosen(const AtenNode& node) {
  return select(unsqueeze(node.input(0), {-1}), pairs_of(node, 1), pairs_of(node, 2));
}

Value total(const AtenNode& node) {
  const Value x = pairs_of(node, 0);
  Ints axes = node.has("dim") && x.rank() > 1 ? node.integers("dim") : Ints();
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank() - 1);
  if (!node.gives_complex()) fail_unsupported("Braze lacks this op for complex numbers");
  return reduce(x, Op::add, axes.empty() ? all_axes(x.rank() - 1) : axes);
}

Value filled(const AtenNode& node) { return broadcast_to(pairs_of(node, 1), node.shape()); }

Value magnitude(const AtenNode& node) {
  return hypotenuse(real_part(node.operand(0)), imaginary_part(node.operand(0)));
}

Value conjugate(const AtenNode& node) {
  return paired(real_part(node.input(0)), -imaginary_part(node.input(0)));
}

Value from_polar(const AtenNode& node) {
  const Value angle = node.operand(1);
  return paired(node.operand(0) * apply(Op::cos, angle), node.operand(0) * apply(Op::sin, angle));
}

Value converted(const AtenNode& node) {
  if (node.dtype() == DType::boolean) fail_unsupported("Braze lacks this op for complex numbers");
  const int source = node.op() == "copy" ? 1 : 0;
  return broadcast_to(node.gives_complex() ? pairs_of(node, source) : real_part(node.input(source)),
                      node.shape());
}

}  // namespace

Rules complex_rules() {
  using N = const AtenNode&;
  Rules rules = {
      {"abs", magnitude},
      {"add.Tensor", sum<Op::add>},
      {"angle", angle_of},
      {"complex", [](N node) { return paired(node.operand(0), node.operand(1)); }},
      {"div.Tensor div.Scalar", quotient},
      {"fill.Scalar full full_like", filled},
      {"mm bmm", product<times_matrix>},
      {"mul.Tensor mul.Scalar", product<times>},
      {"polar", from_polar},
      {"sgn", direction},
      {"sum sum.dim_IntList", total},
      {"where.self", chosen},
      {"sub.Tensor", sum<Op::sub>},
      {"_conj _conj_physical", conjugate},
      {"_fft_c2c _fft_r2c", transform},
      {"_fft_c2r", inverse_real_transform},
      {"copy _to_copy", converted},
  };
  for (Rule& rule : rules) rule.complex = Complex::taken;
  return rules;
}

}  // namespace brz::aten
