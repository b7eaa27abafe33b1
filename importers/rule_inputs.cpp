#include "importers/rule_inputs.h"

#include <algorithm>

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

Ints normalize_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  for (const int64_t axis : axes) {
    if (std::ranges::count(axes, axis) > 1) fail_invalid("axis {} is given twice", axis);
  }
  return axes;
}

Ints axes_between(int64_t first, int64_t end) {
  Ints axes;
  for (int64_t axis = first; axis < end; ++axis) axes.push_back(axis);
  return axes;
}

int64_t static_size(const Size& size, std::string_view role) {
  if (size.is_constant()) return size.constant();
  fail_unsupported("{} must be known at import, but is {}\n  fix that size, as with --dim NAME=N",
                   role, size);
}

}  // namespace brz
