// Rules that apply a formula to the inputs of a node, element by element.
#pragma once

#include "formulas/formulas.h"
#include "importers/common/rule_inputs.h"

namespace brz {

template <Op op>
Value unary(const RuleInputs& node) {
  return apply(op, node.input(0));
}

template <Op op>
Value rounding(const RuleInputs& node) {
  return is_integer(node.input(0).dtype()) ? node.input(0) : unary<op>(node);
}

template <Op op>
Value binary(const RuleInputs& node) {
  return apply(op, node.input(0), node.input(1));
}

// The others compute 16-bit floats in f32, so that the result is rounded once.

template <Value (*formula)(Value)>
Value of_one(const RuleInputs& node) {
  return cast(formula(widen(node.input(0))), node.input(0).dtype());
}

/// The inputs are broadcast against each other.
template <Value (*formula)(Value, Value)>
Value of_two(const RuleInputs& node) {
  return cast(formula(widen(node.input(0)), widen(node.input(1))), node.input(0).dtype());
}

/// The inputs are required to have the same shape.
template <Value (*formula)(Value, Value)>
Value of_two_alike(const RuleInputs& node) {
  const Value first = node.input(0);
  const Value second = with_shape(node.input(1), first.shape());
  return cast(formula(widen(first), widen(second)), first.dtype());
}

/// `result`, but 0 where `x` is 0, even if `result` is NaN there.
inline Value unless_zero(Value x, Value result) { return select(equal(x, 0), 0, result); }

}  // namespace brz
