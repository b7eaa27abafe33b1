// Fourier transforms, and the arithmetic that spectra and rotary embeddings need.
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

Value pairs_of(const AtenNode& node, int index) {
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

Value product(const AtenNode& node) {
  const Value a = pairs_of(node, 0);
  const Value b = pairs_of(node, 1);
  return paired(real_part(a) * real_part(b) - imaginary_part(a) * imaginary_part(b),
                real_part(a) * imaginary_part(b) + imaginary_part(a) * real_part(b));
}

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

Value zeros(const AtenNode& node) { return full(node.graph(), {node.dtype(), node.shape()}, 0); }

}  // namespace

Rules complex_rules() {
  using N = const AtenNode&;
  Rules rules = {
      {"abs", magnitude},
      {"add.Tensor", sum<Op::add>},
      {"complex", [](N node) { return paired(node.operand(0), node.operand(1)); }},
      {"mul.Tensor mul.Scalar", product},
      {"new_zeros zeros zeros_like", zeros},
      {"polar", from_polar},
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
