#include "importers/tensorflow/ops/math/complex.h"

#include <algorithm>
#include <map>

#include "formulas/formulas.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/tensors.h"

namespace brz::tf {
namespace {

bool is_complex(const Datum& datum) { return datum.kind == Datum::Kind::complex; }

Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Complex conjugate(const Complex& z) { return {z.real, -z.imaginary}; }
Complex without_imaginary(Value x) { return {x, full(x.graph(), x.type(), 0)}; }

/// The larger of its parts, by which to scale it so that no square overflows or vanishes.
Value scale_of(const Complex& z) { return maximum(abs(z.real), abs(z.imaginary)); }

Complex operator/(const Complex& a, const Complex& b) {
  const Value scale = scale_of(b);
  const Complex unit = {b.real / scale, b.imaginary / scale};
  const Complex product = a * conjugate(unit);
  const Value norm = square(unit.real) + square(unit.imaginary);
  return {product.real / norm / scale, product.imaginary / norm / scale};
}

Value magnitude(const Complex& z) {
  const Value scale = scale_of(z);
  const Value length = scale * sqrt(square(z.real / scale) + square(z.imaginary / scale));
  return select((scale > 0) & (scale < kInfinity), length, scale);
}

Complex exponential(const Complex& z) {
  return {exp(z.real) * apply(Op::cos, z.imaginary), exp(z.real) * apply(Op::sin, z.imaginary)};
}

Complex quotient_or_zero(const Complex& a, const Complex& b) {
  const Complex quotient = a / b;
  const Value is_zero = equal(scale_of(b), 0);
  return {select(is_zero, 0, quotient.real), select(is_zero, 0, quotient.imaginary)};
}

/// The op's own rule, with one part in place of each complex input.
Data on_part(const TfNode& node, size_t part) {
  Data inputs = node.data();
  for (Datum& input : inputs) {
    if (is_complex(input)) input = Datum(input.parts[part]);
  }
  return apply_real_rule(node.with_inputs(std::move(inputs)));
}

Data on_real_part(const TfNode& node) { return on_part(node, 0); }

Data on_both_parts(const TfNode& node) {
  Data outputs = on_part(node, 0);
  const Data imaginary = on_part(node, 1);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = Complex{outputs[i].tensor, imaginary[i].tensor}.datum();
  return outputs;
}

template <Complex (*function)(const Complex&)>
Data of_one(const TfNode& node) {
  return {function(Complex::of_input(node, 0)).datum()};
}

template <Complex (*function)(const Complex&, const Complex&)>
Data of_two(const TfNode& node) {
  return {function(Complex::of_input(node, 0), Complex::of_input(node, 1)).datum()};
}

Complex squared(const Complex& z) { return z * z; }
Complex ones_like(const Complex& z) {
  return without_imaginary(full(z.real.graph(), z.real.type(), 1));
}
Complex reciprocal(const Complex& z) { return ones_like(z) / z; }

Data conjugate_transpose(const TfNode& node) {
  return on_both_parts(
      node.with_inputs({conjugate(Complex::of_input(node, 0)).datum(), node.datum(1)}));
}

Data matrix_product(const TfNode& node) {
  const auto factor = [&](int64_t index, std::string_view adjoint) {
    const Complex z = Complex::of_input(node, index);
    return node.flag(adjoint) ? conjugate(z) : z;
  };
  const Complex a = factor(0, "adj_x");
  const Complex b = factor(1, "adj_y");
  const auto product = [&](Value x, Value y) {
    return apply_real_rule(node.with_inputs({x, y})).front().tensor;
  };
  return {Complex{product(a.real, b.real) - product(a.imaginary, b.imaginary),
                  product(a.real, b.imaginary) + product(a.imaginary, b.real)}
              .datum()};
}

/// To a real type, the imaginary part is dropped.
Data convert(const TfNode& node) {
  const std::optional<DType> part = part_dtype(node.integer("DstT"));
  if (!part && node.dtype("DstT") == DType::boolean)
    return {not_equal(scale_of(Complex::of_input(node, 0)), 0)};
  if (!part) return on_real_part(node);
  if (!is_complex(node.datum(0))) return {without_imaginary(cast(node.input(0), *part)).datum()};
  const Complex z = Complex::of_input(node, 0);
  return {Complex{cast(z.real, *part), cast(z.imaginary, *part)}.datum()};
}

using Form = Data (*)(const TfNode&);

/// What each op for real numbers does with complex ones.
std::map<std::string_view, Form> collect_forms() {
  std::map<std::string_view, Form> forms = {
      {"Cast", convert},
      {"ConjugateTranspose", conjugate_transpose},
      {"Div", of_two<(operator/)>},
      {"DivNoNan", of_two<quotient_or_zero>},
      {"Exp", of_one<exponential>},
      {"Mul", of_two<(operator*)>},
      {"OnesLike", of_one<ones_like>},
      {"RealDiv", of_two<(operator/)>},
      {"Reciprocal", of_one<reciprocal>},
      {"Square", of_one<squared>},
  };
  for (const char* op : {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "MatMul"})
    forms[op] = matrix_product;
  for (const char* op : {"Rank", "Shape", "ShapeN", "Size"}) forms[op] = on_real_part;
  for (const char* op : {"Add",          "AddN",
                         "AddV2",        "BroadcastTo",
                         "ConcatV2",     "Cumsum",
                         "EnsureShape",  "ExpandDims",
                         "Fill",         "GatherNd",
                         "GatherV2",     "Mean",
                         "MirrorPad",    "Neg",
                         "Pack",         "Pad",
                         "PadV2",        "Reshape",
                         "ReverseV2",    "Roll",
                         "Select",       "SelectV2",
                         "Slice",        "Split",
                         "SplitV",       "Squeeze",
                         "StridedSlice", "StridedSliceGrad",
                         "Sub",          "Sum",
                         "Tile",         "Transpose",
                         "Unpack",       "UnsortedSegmentSum",
                         "ZerosLike"}) {
    forms[op] = on_both_parts;
  }
  return forms;
}

Form find_form(std::string_view op) {
  static const std::map<std::string_view, Form> forms = collect_forms();
  const auto found = forms.find(op);
  return found != forms.end() ? found->second : nullptr;
}

Data from_parts(const TfNode& node) {
  const Shape shape = broadcast_shapes(node.input(0).shape(), node.input(1).shape());
  return {Complex{broadcast_to(node.input(0), shape), broadcast_to(node.input(1), shape)}.datum()};
}

Value angle(const TfNode& node) {
  const Complex z = Complex::of_input(node, 0);
  return apply(Op::atan2, z.imaginary, z.real);
}

}  // namespace

Complex Complex::of_input(const TfNode& node, int64_t index) {
  const Datum& given = node.datum(index);
  if (!is_complex(given))
    fail_unsupported("{} is {}, and not complex numbers", node.input_role(index),
                     describe(given.kind));
  // A loop or a branch may have given the parts different names for the same sizes.
  const Value real = given.parts[0].tensor;
  return {real, with_shape(given.parts[1].tensor, real.shape())};
}

Complex Complex::of_pairs(Value pairs) {
  return {take(pairs, pairs.rank() - 1, 0), take(pairs, pairs.rank() - 1, 1)};
}

Value Complex::pairs() const {
  return concat({unsqueeze(real, {-1}), unsqueeze(imaginary, {-1})}, -1);
}

bool looks_at_complex_numbers(std::string_view op) {
  // The rules for lists take any datum for an item, and so would not refuse these.
  return find_form(op) != nullptr || op.starts_with("TensorList") || op.starts_with("TensorArray");
}

Data apply_real_or_complex(const TfNode& node) {
  const bool makes_complex = node.op() == "Cast" && part_dtype(node.integer("DstT"));
  if (!makes_complex && std::ranges::none_of(node.data(), is_complex)) return apply_real_rule(node);
  const Form form = find_form(node.op());
  if (form == nullptr) fail_unsupported("it is not supported for complex numbers");
  return form(node);
}

Rules complex_rules() {
  return {
      {"Angle", angle},
      {"Complex", from_parts},
      {"ComplexAbs", [](const TfNode& node) { return magnitude(Complex::of_input(node, 0)); }},
      {"Conj", of_one<conjugate>},
      {"Imag", [](const TfNode& node) { return Complex::of_input(node, 0).imaginary; }},
      {"Real", [](const TfNode& node) { return Complex::of_input(node, 0).real; }},
  };
}

}  // namespace brz::tf
