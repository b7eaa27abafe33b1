// Ops that make a tensor from a few numbers.
#include "formulas/formulas.h"
#include "importers/common/ranges.h"
#include "importers/tensorflow/rules.h"

namespace brz::tf {
namespace {

Value fill(const TfNode& node) {
  const Value element = node.scalar_input(1);
  return broadcast_to(element, node.shape_input(0));
}

Value empty(const TfNode& node) {
  return full(node.graph(), {node.dtype("dtype"), node.shape_input(0)}, 0);
}

Value range(const TfNode& node) {
  const Value values = range_of(node);
  // Gradients compute shapes and axes from short ranges, whose contents must stay known.
  constexpr int64_t kMaxAxes = 64;
  const Size& length = values.dim(0);
  if (is_float(values.dtype()) || !length.is_constant() || length.constant() > kMaxAxes) {
    return values;
  }
  const std::optional<Size> start = node.integer_input(0).known;
  const std::optional<Size> step = node.integer_input(2).known;
  if (!start || !step) return values;
  Shape elements;
  for (int64_t i = 0; i < length.constant(); ++i) {
    elements.push_back(i == 0 ? *start : elements.back() + *step);
  }
  return sizes(node.graph(), values.type(), elements);
}

Value lin_space(const TfNode& node) {
  const Value start = widen(node.scalar_input(0));
  const Value stop = widen(node.scalar_input(1));
  const Size count = node.integer_input(2).size();
  require_nonnegative(node.graph(), count - 1, "it needs at least one point");
  const Value index = count_to(node.graph(), count);
  const Value step = (stop - start) / size_as(node.graph(), count - 1, start.dtype());
  const Value is_last = equal(index, size_value(node.graph(), count - 1));
  const Value later = select(is_last, stop, start + step * cast(index, start.dtype()));
  return cast(select(equal(index, 0), start, later), node.input(0).dtype());
}

Value one_hot(const TfNode& node) {
  const Value is_hot =
      is_class(node.input(0), node.integer_input(1).size(), node.integer("axis", -1));
  const Value on = node.scalar_input(2);
  return select(is_hot, on, node.scalar_input(3));
}

}  // namespace

Rules generator_rules() {
  return {
      {"Empty", empty},
      {"Fill", fill},
      {"LinSpace", lin_space},
      {"OneHot", one_hot},
      {"OnesLike", [](const TfNode& node) { return full(node.graph(), node.input(0).type(), 1); }},
      {"Range", range},
      {"ZerosLike", [](const TfNode& node) { return full(node.graph(), node.input(0).type(), 0); }},
  };
}

}  // namespace brz::tf
