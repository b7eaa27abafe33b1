#include "importers/common/rule_inputs.h"

namespace brz {

std::string RuleInputs::input_role(int64_t index) const {
  return fmt::format("input '{}'", input_name(index));
}

Value RuleInputs::input_of_rank(int64_t index, int64_t rank) const {
  const Value value = input(index);
  if (value.rank() != rank) {
    fail_invalid("input '{}' is {}, but must have rank {}", input_name(index), value.type(), rank);
  }
  return value;
}

Value RuleInputs::input_of_min_rank(int64_t index, int64_t rank) const {
  const Value value = input(index);
  if (value.rank() < rank) {
    fail_invalid("input '{}' is {}, but must have at least rank {}", input_name(index),
                 value.type(), rank);
  }
  return value;
}

Values RuleInputs::inputs(int64_t first) const {
  Values values;
  for (int64_t index = first; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

Tensor RuleInputs::constant_input(int64_t index) const {
  const Value value = input(index);
  if (element_count(value.shape()) == 0 && is_static(value.shape())) {
    return Tensor::allocate(value.dtype(), to_dims(value.shape()));
  }
  return evaluator_.evaluate(value, fmt::format("'{}'", input_name(index)));
}

Integers RuleInputs::integer_inputs(int64_t index) const {
  const Value value = input(index);
  if (!is_static(value.shape())) return to_integers(constant_input(index).to_ints());
  return integers_of(value, evaluator_);
}

Integer RuleInputs::integer_input(int64_t index) const {
  return integers_of(scalar_input(index), evaluator_).front();
}

}  // namespace brz
