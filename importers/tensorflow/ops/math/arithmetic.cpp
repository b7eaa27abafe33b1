// Element-wise arithmetic, comparisons, logic and conversions.
#include <algorithm>

#include "formulas/numbers/conversions.h"
#include "formulas/reductions.h"
#include "importers/common/elementwise.h"
#include "importers/tensorflow/rules.h"
#include "ir/analysis/contents.h"
#include "ir/string_ops.h"

namespace brz::tf {
namespace {

int64_t bit_count(DType dtype) { return 8 * byte_width(dtype); }

DType unsigned_like(DType dtype) {
  switch (byte_width(dtype)) {
    case 1: return DType::u8;
    case 2: return DType::u16;
    case 4: return DType::u32;
    default: return DType::u64;
  }
}

Data add(const TfNode& node) {
  if (node.input(0).dtype() == DType::string) return {string_concat(node.input(0), node.input(1))};
  const Value sum = binary<Op::add>(node);
  if (node.datum(1).kind != Datum::Kind::axes || node.input(0).rank() != 0) return {sum};
  // Einsum's gradient moves the axes that undo a broadcast, past some that took no part in it.
  const Data& parts = node.datum(1).parts;
  return {Datum(Datum::Kind::axes, {sum, parts[1], parts[2].tensor + node.input(0)})};
}

Value add_all(const TfNode& node) {
  Value sum = widen(node.input(0));
  for (const Value term : node.inputs(1)) sum = sum + widen(with_shape(term, sum.shape()));
  return cast(sum, node.input(0).dtype());
}

/// Fails the run if the op computes anything, and an element is false.
void check_unless_empty(const TfNode& node, Value conditions, std::string message) {
  const Size count = element_count(broadcast_shapes(node.input(0).shape(), conditions.shape()));
  const Value holds = all_of(conditions);
  if (known_contents(holds) == Shape{1}) return;
  check(holds | equal(size_value(node.graph(), count), 0), std::move(message));
}

Value divisor_of(const TfNode& node) {
  const Value divisor = node.input(1);
  if (is_integer(divisor.dtype())) {
    check_unless_empty(node, not_equal(divisor, 0), "an integer is divided by zero");
  }
  return divisor;
}

/// The result as sizes, or null. A divisor of 0 fails the run, so it may be taken to be positive.
Value divide_sizes(Value a, Value b, Size (*divide)(const Size&, const Size&)) {
  if (a.dtype() != b.dtype() || !known_contents(a) || !known_contents(b)) return {};
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  std::optional<Shape> results = known_contents(broadcast_to(a, shape));
  const std::optional<Shape> divisors = known_contents(broadcast_to(b, shape));
  const auto may_divide = [](const Size& size) { return size != 0 && provably_nonnegative(size); };
  if (!results || !divisors || !std::ranges::all_of(*divisors, may_divide)) return {};
  std::ranges::transform(*results, *divisors, results->begin(), divide);
  return sizes(a.graph(), {a.dtype(), shape}, *results);
}

Value divide(const TfNode& node) { return node.input(0) / divisor_of(node); }
Value remainder(const TfNode& node) { return apply(Op::rem, node.input(0), divisor_of(node)); }

Value divide_toward_zero(const TfNode& node) {
  const DType dtype = node.input(0).dtype();
  if (!is_float(dtype)) return divide(node);
  const Value quotient = widen(node.input(0)) / widen(node.input(1));
  return cast(select(quotient < 0, apply(Op::ceil, quotient), floor(quotient)), dtype);
}

Value divide_downward(const TfNode& node) {
  const Value a = node.input(0);
  const Value b = divisor_of(node);
  if (const Value known = divide_sizes(a, b, floor_div)) return known;
  return is_float(a.dtype()) ? cast(floor(widen(a) / widen(b)), a.dtype()) : floor_divide(a, b);
}

Value modulo(const TfNode& node) {
  const Value divisor = divisor_of(node);
  const Value known = divide_sizes(node.input(0), divisor, mod);
  return known ? known : floor_mod(node.input(0), divisor);
}

Value power(const TfNode& node) {
  if (is_signed(node.input(1).dtype())) {
    check_unless_empty(node, node.input(1) >= 0, "an integer is raised to a negative power");
  }
  return binary<Op::pow>(node);
}

Value reciprocal(Value x) { return 1 / x; }
Value reciprocal_gradient(Value y, Value dy) { return unless_zero(dy, -square(y) * dy); }
Value reciprocal_root(Value x) { return 1 / sqrt(x); }
Value reciprocal_root_gradient(Value y, Value dy) {
  return unless_zero(dy, dy * y * square(y) * -0.5);
}
Value root_gradient(Value y, Value dy) { return unless_zero(dy, dy * 0.5 / y); }

Value squared_difference(Value x, Value y) { return square(x - y); }
Value product_or_zero(Value x, Value y) { return unless_zero(y, x * y); }
Value quotient_or_zero(Value x, Value y) { return unless_zero(y, x / y); }
Value zero_or_quotient(Value x, Value y) { return unless_zero(x, x / y); }

Value clip(const TfNode& node) {
  const Value x = node.input(0);
  const auto bound = [&](int index) { return broadcast_to(node.input(index), x.shape()); };
  return maximum(minimum(x, bound(2)), bound(1));
}

bool never_broadcast(const Shape& a, const Shape& b) {
  const auto may_fit = [](const Size& m, const Size& n) {
    return !m.is_constant() || !n.is_constant() || m == n || m == 1 || n == 1;
  };
  const auto [in_a, in_b] = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend(), may_fit);
  return in_a != a.rend() && in_b != b.rend();
}

template <Op op>
Value equality(const TfNode& node) {
  if (!node.flag("incompatible_shape_error", true) &&
      never_broadcast(node.input(0).shape(), node.input(1).shape())) {
    return scalar(node.graph(), DType::boolean, op == Op::ne ? 1 : 0);
  }
  return binary<op>(node);
}

Value nearly_equal(const TfNode& node) {
  const Value x = widen(node.input(0));
  return abs(x - widen(with_shape(node.input(1), x.shape()))) <= node.real("tolerance", 1e-5F);
}

/// A vector of conditions chooses whole rows.
Value select_rows(const TfNode& node) {
  const Value condition = node.input(0);
  const Value x = node.input(1);
  const Value y = with_shape(node.input(2), x.shape());
  if (condition.rank() == 0) return select(condition, x, y);
  if (condition.rank() > 1 || x.rank() == 0) return select(with_shape(condition, x.shape()), x, y);
  return select(along_axis(with_shape(condition, {x.dim(0)}), 0, x.rank()), x, y);
}

Value select_broadcast(const TfNode& node) {
  return select(node.input(0), node.input(1), node.input(2));
}

template <Op op>
Value shift(const TfNode& node) {
  const Value x = node.input(0);
  return apply(op, x, clamp(node.input(1), 0, bit_count(x.dtype()) - 1));
}

Value count_ones(const TfNode& node) {
  const DType dtype = unsigned_like(node.input(0).dtype());
  const Value ones = ~scalar(node.graph(), dtype, 0);
  Value x = bitcast(node.input(0), dtype);
  for (int64_t field = 1; field < bit_count(dtype); field *= 2) {
    const Value every_other_field = ones / ((int64_t{1} << field) + 1);
    x = (x & every_other_field) + (shift_right(x, field) & every_other_field);
  }
  return cast(x, DType::u8);
}

Value convert_input(const TfNode& node) {
  Value x = node.input(0);
  const DType dtype = node.dtype("DstT");
  if (node.flag("Truncate") && is_float(x.dtype()) && is_float(dtype) &&
      byte_width(dtype) < byte_width(x.dtype())) {
    const int dropped = fraction_bits(x.dtype()) - fraction_bits(dtype);
    const Value bits = shift_right(bitcast(x, unsigned_like(x.dtype())), dropped);
    x = select(is_nan(x), x, bitcast(shift_left(bits, dropped), x.dtype()));
  }
  return convert(x, dtype, {.saturate = false});
}

/// The parts of a wider element lie along the last axis, with the least significant first.
Value reinterpret(const TfNode& node) {
  const Value x = node.input(0);
  const DType dtype = node.dtype("type");
  const DType from = unsigned_like(x.dtype());
  const DType to = unsigned_like(dtype);
  const auto [narrow, wide] = std::minmax(from, to);
  const int64_t parts = byte_width(wide) / byte_width(narrow);
  const auto offsets = [&] { return iota(node.graph(), {wide, {parts}}, 0) * bit_count(narrow); };
  Value bits = x.dtype() == DType::boolean ? cast(x, from) : bitcast(x, from);
  if (from != narrow) bits = cast(shift_right(unsqueeze(bits, {-1}), offsets()), to);
  if (to != narrow) {
    const Shape outer = sub_shape(x.shape(), 0, node.input_of_min_rank(0, 1).rank() - 1);
    const Value widened = cast(with_shape(bits, joined(outer, {parts})), to);
    bits = reduce(shift_left(widened, offsets()), Op::bit_or, {-1});
  }
  return dtype == DType::boolean ? cast(bits, dtype) : bitcast(bits, dtype);
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"Abs", unary<Op::abs>},
      {"AccumulateNV2", add_all},
      {"Add", add},
      {"AddN", add_all},
      {"AddV2", add},
      {"ApproximateEqual", nearly_equal},
      {"Bitcast", reinterpret},
      {"BitwiseAnd", binary<Op::bit_and>},
      {"BitwiseOr", binary<Op::bit_or>},
      {"BitwiseXor", binary<Op::bit_xor>},
      {"Cast", convert_input},
      {"Ceil", rounding<Op::ceil>},
      {"ClipByValue", clip},
      {"Div", divide},
      {"DivNoNan", of_two<quotient_or_zero>},
      {"Equal", equality<Op::eq>},
      {"Floor", rounding<Op::floor>},
      {"FloorDiv", divide_downward},
      {"FloorMod", modulo},
      {"Greater", binary<Op::gt>},
      {"GreaterEqual", binary<Op::ge>},
      {"Inv", of_one<reciprocal>},
      {"InvGrad", of_two_alike<reciprocal_gradient>},
      {"Invert", unary<Op::bit_not>},
      {"IsFinite", [](const TfNode& node) { return abs(node.input(0)) < kInfinity; }},
      {"IsInf", [](const TfNode& node) { return equal(abs(node.input(0)), kInfinity); }},
      {"IsNan", [](const TfNode& node) { return is_nan(node.input(0)); }},
      {"LeftShift", shift<Op::shl>},
      {"Less", binary<Op::lt>},
      {"LessEqual", binary<Op::le>},
      {"LogicalAnd", binary<Op::bit_and>},
      {"LogicalNot", unary<Op::bit_not>},
      {"LogicalOr", binary<Op::bit_or>},
      {"Maximum", binary<Op::max>},
      {"Minimum", binary<Op::min>},
      {"Mod", remainder},
      {"Mul", binary<Op::mul>},
      {"MulNoNan", of_two<product_or_zero>},
      {"Neg", unary<Op::neg>},
      {"NotEqual", equality<Op::ne>},
      {"PopulationCount", count_ones},
      {"Pow", power},
      {"RealDiv", divide},
      {"Reciprocal", of_one<reciprocal>},
      {"ReciprocalGrad", of_two_alike<reciprocal_gradient>},
      {"RightShift", shift<Op::shr>},
      {"Rint", rounding<Op::round>},
      {"Round", rounding<Op::round>},
      {"Rsqrt", of_one<reciprocal_root>},
      {"RsqrtGrad", of_two_alike<reciprocal_root_gradient>},
      {"Select", select_rows},
      {"SelectV2", select_broadcast},
      {"Sign", unary<Op::sign>},
      {"Sqrt", unary<Op::sqrt>},
      {"SqrtGrad", of_two_alike<root_gradient>},
      {"Square", of_one<square>},
      {"SquaredDifference", of_two<squared_difference>},
      {"Sub", binary<Op::sub>},
      {"TruncateDiv", divide_toward_zero},
      {"TruncateMod", remainder},
      {"Xdivy", of_two<zero_or_quotient>},
  };
}

}  // namespace brz::tf
