#include "importers/common/ranges.h"

#include "formulas/formulas.h"

namespace brz {
namespace {

Size integer_range_length(const RuleInputs& node) {
  const Integer start = node.integer_input(0);
  const Integer limit = node.integer_input(1);
  const Integer delta = node.integer_input(2);
  const auto is_modest = [](const Integer& number) {
    return number.known && number.known->offset() >= -kMaxSymbolValue &&
           number.known->offset() <= kMaxSymbolValue;
  };
  if (is_modest(start) && is_modest(limit) && is_modest(delta) && delta.known->is_constant() &&
      !delta.is(0)) {
    const int64_t sign = delta.known->constant() > 0 ? 1 : -1;
    return ceil_div(max((*limit.known - *start.known) * sign, 0), *delta.known * sign);
  }
  Graph& graph = node.graph();
  const Value step = delta.value(graph);
  check(not_equal(step, 0), "the delta of a range cannot be 0");
  const Value low = select(step > 0, start.value(graph), limit.value(graph));
  const Value high = select(step > 0, limit.value(graph), start.value(graph));
  // The distance between two i64 takes all of 64 bits.
  const Value span = cast(high, DType::u64) - cast(low, DType::u64);
  const Value count = (span - 1) / cast(abs(step), DType::u64) + 1;
  const Value length = cast(select(low < high, minimum(count, kMaxSymbolValue + 1), 0), DType::i64);
  const std::optional<Tensor> known = node.try_evaluate(select(equal(step, 0), -1, length));
  return known && known->int_at(0) >= 0 ? Size(known->int_at(0)) : to_size(length);
}

Size float_range_length(const RuleInputs& node) {
  const Value delta = widen(node.scalar_input(2));
  const Value steps = (widen(node.scalar_input(1)) - widen(node.scalar_input(0))) / delta;
  const Value length = maximum(cast(apply(Op::ceil, steps), DType::i64), 0);
  const Value is_finite = abs(steps) < kInfinity;
  const std::optional<Tensor> known = node.try_evaluate(select(is_finite, length, -1));
  if (known && known->int_at(0) >= 0) return known->int_at(0);
  check(is_finite, "a range needs finite ends and a delta other than 0");
  return to_size(length);
}

}  // namespace

Value range_of(const RuleInputs& node) {
  const DType dtype = node.input(0).dtype();
  const Size length = is_float(dtype) ? float_range_length(node) : integer_range_length(node);
  const auto is = [&](int64_t index, double number) {
    const std::optional<Tensor> known = node.try_evaluate(node.input(index));
    return known && known->double_at(0) == number;
  };
  Value values = iota(node.graph(), {accumulator_dtype(dtype), {length}}, 0);
  if (!is(2, 1)) values = values * widen(node.scalar_input(2));
  if (!is(0, 0)) values = values + widen(node.scalar_input(0));
  return cast(values, dtype);
}

Value is_class(Value indices, const Size& depth, int64_t axis) {
  const Value classes = along_axis(count_to(indices.graph(), depth), axis, indices.rank() + 1);
  return equal(unsqueeze(cast(indices, DType::i64), {axis}), classes);
}

}  // namespace brz
