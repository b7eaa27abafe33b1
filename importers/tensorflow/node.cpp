#include "importers/tensorflow/node.h"

#include <algorithm>

#include "formulas/formulas.h"
#include "formulas/layouts.h"
#include "importers/common/protobuf.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/tensors.h"
#include "importers/tensorflow/values/folding.h"
#include "ir/strings.h"

namespace brz::tf {

TfNode::TfNode(const NodeDef& proto, Scope& scope, Data inputs)
    : RuleInputs(scope.state().graph, scope.state().evaluator),
      proto_(proto),
      scope_(scope),
      inputs_(std::move(inputs)) {}

Resources& TfNode::resources() const { return scope_.state().resources; }

const Datum& TfNode::datum(int64_t index) const {
  if (index < 0 || index >= input_count()) fail_invalid("input {} is missing", index);
  return inputs_[index];
}

Data TfNode::data(int64_t first) const {
  return {inputs_.begin() + std::min(first, input_count()), inputs_.end()};
}

Value TfNode::input(int64_t index) const {
  const Datum& given = datum(index);
  if (const Value tensor = given.as_tensor()) return tensor;
  const Variable* variable = resources().find_variable(given);
  if (variable != nullptr && variable->is_reference) return resources().read(*variable);
  if (given.kind == Datum::Kind::complex)
    fail_unsupported("it is not supported for complex numbers");
  if (given.kind == Datum::Kind::foreign)
    fail_unsupported("{} is {}", input_role(index), describe(given.kind));
  fail_invalid("{} is {}, but must be a tensor", input_role(index), describe(given.kind));
}

std::optional<TfNode> TfNode::producer(int64_t index) const {
  return scope_.producer(proto_, index);
}

Value TfNode::texts_input(int64_t index) const {
  const Value texts = input(index);
  if (texts.dtype() != DType::string)
    fail_invalid("{} is {}, but must hold strings", input_role(index), texts.type());
  return texts;
}

std::vector<std::string> TfNode::constant_texts(int64_t index) const {
  const std::optional<Tensor> known = fold_whole(texts_input(index));
  if (!known) fail_unsupported("{} must be a constant", input_role(index));
  std::vector<std::string> texts(known->count());
  for (int64_t i = 0; i < known->count(); ++i) texts[i] = text_at(*known, i);
  return texts;
}

std::string TfNode::constant_text(int64_t index) const {
  const std::vector<std::string> texts = constant_texts(index);
  if (texts.size() != 1)
    fail_invalid("{} must be one string, not {}", input_role(index), texts.size());
  return texts.front();
}

int64_t TfNode::axis_input(int64_t index, int64_t rank) const {
  const Tensor axis = constant_input(index);
  if (axis.count() != 1)
    fail_invalid("{} is {}, but must be one axis", input_role(index), axis.type());
  return normalize_axis(axis.int_at(0), rank);
}

Value TfNode::sum_over_broadcast(bool keep_axes) const {
  if (datum(1).kind != Datum::Kind::axes) return {};
  Evaluator& evaluator = scope_.state().evaluator;
  const Shape before = to_sizes(integers_of(datum(1).parts[1].tensor, evaluator));
  const int64_t first = evaluator.evaluate(datum(1).parts[2].tensor, "the first axis").int_at(0);
  const Value x = input(0);
  if (first < 0 || first > x.rank() - std::ssize(before)) {
    fail_invalid("{} is too small to be the gradient of that broadcast", x.type());
  }
  // An axis that may or may not have been stretched is split in two, of which one has size 1.
  Shape split;
  Shape result;
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axis < first || axis >= first + std::ssize(before)) {
      split.push_back(x.dim(axis));
      result.push_back(x.dim(axis));
      continue;
    }
    const Size& size = before[axis - first];
    if (size != 1) split.push_back(size);
    if (size != 1 || keep_axes) result.push_back(size);
    if (size != 1 && (size == x.dim(axis) || size.is_constant())) continue;
    axes.push_back(std::ssize(split));
    split.push_back(1 + (x.dim(axis) - 1) * is_zero(size - 1));
  }
  return reshape(cast(reduce(widen(reshape(x, split)), Op::add, axes), x.dtype()), result);
}

const AttrDef* TfNode::find_attribute(std::string_view name) const {
  const AttrDef* found = tf::find_attribute(proto_.attributes, name);
  if (found == nullptr || found->placeholder.empty()) return found;
  return scope_.function_attribute(found->placeholder);
}

const AttrDef& TfNode::attribute(std::string_view name) const {
  const AttrDef* found = find_attribute(name);
  if (found == nullptr) fail_invalid("the attribute '{}' is missing", name);
  return *found;
}

int64_t TfNode::output_count(std::string_view name, int64_t least) const {
  constexpr int64_t kMaxOutputs = 1 << 20;
  const int64_t count = integer(name);
  if (count < least || count > kMaxOutputs) fail_invalid("it cannot have {} outputs", count);
  return count;
}

int64_t TfNode::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return only_element(attribute(name).integers, name, "an integer");
}

bool TfNode::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback) != 0;
}

float TfNode::real(std::string_view name, std::optional<float> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return only_element(attribute(name).reals, name, "a number");
}

Ints TfNode::integers(std::string_view name) const { return attribute(name).integers; }

Ints TfNode::integers(std::string_view name, Ints fallback) const {
  return has(name) && !integers(name).empty() ? integers(name) : std::move(fallback);
}

std::vector<float> TfNode::reals(std::string_view name) const { return attribute(name).reals; }

std::string_view TfNode::text(std::string_view name,
                              std::optional<std::string_view> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return only_element(attribute(name).texts, name, "a string");
}

std::string_view TfNode::choice(std::string_view name,
                                std::initializer_list<std::string_view> choices) const {
  const std::string_view chosen = text(name, *choices.begin());
  if (std::ranges::find(choices, chosen) == choices.end()) {
    fail_invalid("the attribute '{}' is '{}', but must be one of {}", name, chosen, join(choices));
  }
  return chosen;
}

DType TfNode::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && !has(name) ? *fallback : to_dtype(integer(name));
}

ShapeDef TfNode::shape(std::string_view name) const {
  return has(name) ? only_element(attribute(name).shapes, name, "a shape") : std::nullopt;
}

const std::vector<FunctionRef>& TfNode::functions(std::string_view name) const {
  return attribute(name).functions;
}

const FunctionRef& TfNode::function(std::string_view name) const {
  return only_element(functions(name), name, "a function");
}

RandomSite TfNode::random_site() const { return scope_.random_site().within(name()); }

}  // namespace brz::tf
