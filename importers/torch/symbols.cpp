#include "importers/torch/symbols.h"

#include "formulas/formulas.h"
#include "formulas/numbers/elementary.h"

namespace brz::aten {
namespace {

using Kind = Argument::Kind;

std::string spelling(const Argument& number) {
  return fmt::format("{}:{}:{}({})", number.text, number.integer, number.real,
                     join(number.items, ",", spelling));
}

Value as_real(Value x) { return cast(x, DType::f64); }
Value as_whole(Op rounding, Value x) { return cast(apply(rounding, as_real(x)), DType::i64); }

Value of_one(std::string_view name, Value x) {
  if (name == "identity") return x;
  if (name == "not_") return ~cast(x, DType::boolean);
  if (name == "abs") return abs(x);
  if (name == "to_dtype") return as_real(x);
  if (name == "trunc") return truncated(as_real(x));
  if (name == "trunc_to_int") return cast(x, DType::i64);
  if (name == "floor_to_int") return as_whole(Op::floor, x);
  if (name == "ceil_to_int") return as_whole(Op::ceil, x);
  if (name == "round_to_int") return as_whole(Op::round, x);
  for (const Op op : {Op::sqrt, Op::exp, Op::log, Op::sin, Op::cos, Op::tanh}) {
    if (name == to_string(op)) return apply(op, as_real(x));
  }
  return {};
}

Value of_two(std::string_view name, Value a, Value b) {
  // Bools, integers and floats come in this order.
  const DType dtype = std::max(a.dtype(), b.dtype());
  a = cast(a, dtype);
  b = cast(b, dtype);
  if (name == "floordiv") return is_float(dtype) ? floor(a / b) : floor_divide(a, b);
  if (name == "mod" || name == "python_mod") return floor_mod(a, b);
  if (name == "truediv" || name == "int_truediv") return as_real(a) / as_real(b);
  if (name == "pow") return pow(as_real(a), as_real(b));
  if (name == "pow_by_natural") return pow(a, b);
  if (name == "minimum") return minimum(a, b);
  if (name == "maximum") return maximum(a, b);
  if (name == "and_" || name == "bitwise_and") return a & b;
  if (name == "or_" || name == "bitwise_or") return a | b;
  for (const Op op : {Op::add, Op::mul, Op::eq, Op::ne, Op::lt, Op::le, Op::gt, Op::ge}) {
    if (name == to_string(op)) return apply(op, a, b);
  }
  return {};
}

std::optional<Size> of_sizes(std::string_view name, const Size& a, const Size& b) {
  constexpr int64_t kHighestPower = 4;
  if (name == "add") return a + b;
  if (name == "mul") return a * b;
  if (name == "minimum") return min(a, b);
  if (name == "maximum") return max(a, b);
  if (!provably_nonnegative(b)) return std::nullopt;
  if (name == "floordiv") return floor_div(a, b);
  if (name == "mod" || name == "python_mod") return mod(a, b);
  if (name == "pow_by_natural" && b.is_constant() && b.constant() <= kHighestPower)
    return element_count(Shape(b.constant(), a));
  return std::nullopt;
}

}  // namespace

bool Symbols::is_new(const Argument& argument) const {
  return argument.kind == Kind::symbol && !known_.contains(argument.text);
}

const Integer& Symbols::symbol(const std::string& name) const {
  const auto found = known_.find(name);
  if (found == known_.end()) fail_unsupported("nothing defines the symbol {}", name);
  return found->second;
}

std::optional<Size> Symbols::as_size(const Argument& number) const {
  // Sizes must have room for arithmetic, which the end of a slice that is left open has not.
  if (number.kind == Kind::integer)
    return std::clamp(number.integer, -2 * kMaxSymbolValue, 2 * kMaxSymbolValue) == number.integer
               ? std::optional<Size>(number.integer)
               : std::nullopt;
  if (number.kind == Kind::symbol) return symbol(number.text).known;
  if (number.kind != Kind::formula || number.items.size() != 2) return std::nullopt;
  const std::optional<Size> a = as_size(number.items[0]);
  const std::optional<Size> b = a ? as_size(number.items[1]) : std::nullopt;
  return b ? of_sizes(number.text, *a, *b) : std::nullopt;
}

Value Symbols::value_of(const Argument& number) const {
  if (const std::optional<Size> size = as_size(number)) return size_value(*graph_, *size);
  switch (number.kind) {
    case Kind::flag: return scalar(*graph_, DType::boolean, static_cast<double>(number.integer));
    case Kind::integer:
      return constant(*graph_, Tensor::from_ints(DType::i64, {}, {number.integer}));
    case Kind::real: return scalar(*graph_, DType::f64, number.real);
    case Kind::symbol: return symbol(number.text).computed;
    case Kind::formula: break;
    default: fail_unsupported("an argument is not the number that it should be");
  }
  Values in;
  for (const Argument& item : number.items) in.push_back(value_of(item));
  Value result;
  if (in.size() == 1) result = of_one(number.text, in[0]);
  if (in.size() == 2) result = of_two(number.text, in[0], in[1]);
  if (in.size() == 3 && number.text == "where")
    result = select(in[0], in[1], cast(in[2], in[1].dtype()));
  if (!result) fail_unsupported("Braze lacks the function '{}' of Python numbers", number.text);
  return result;
}

Integer Symbols::integer_of(const Argument& number) const {
  if (number.kind == Kind::integer) return {number.integer, {}};
  if (const std::optional<Size> size = as_size(number)) return {size, {}};
  return {std::nullopt, cast(value_of(number), DType::i64)};
}

Size Symbols::size_of(const Argument& number) {
  if (const std::optional<Size> size = as_size(number)) return *size;
  const std::string key = spelling(number);
  if (!computed_sizes_.contains(key)) computed_sizes_.emplace(key, to_size(value_of(number)));
  return computed_sizes_.at(key);
}

Shape Symbols::shape_of(const std::vector<Argument>& sizes) {
  Shape shape;
  for (const Argument& size : sizes) shape.push_back(size_of(size));
  return shape;
}

}  // namespace brz::aten
