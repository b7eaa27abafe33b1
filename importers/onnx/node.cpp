#include "importers/onnx/node.h"

#include <algorithm>

#include "importers/common/protobuf.h"
#include "importers/onnx/rules.h"
#include "importers/onnx/scope.h"
#include "ir/strings.h"

namespace brz::onnx {

OnnxNode::OnnxNode(const NodeProto& proto, const Scope& scope, Structures inputs)
    : RuleInputs(scope.state().graph, scope.state().evaluator),
      proto_(proto),
      scope_(scope),
      inputs_(std::move(inputs)) {}

int64_t OnnxNode::opset() const { return scope_.opset(); }

const Structure& OnnxNode::structure(int64_t index) const {
  if (!has_input(index)) fail_invalid("input {} is missing", index);
  return inputs_[index];
}

Value OnnxNode::input(int64_t index) const {
  const Structure& given = structure(index);
  const Value* plain = given.present ? nullptr : given.if_tensor();
  return plain != nullptr ? *plain : given.tensor(input_role(index));
}

std::optional<bool> OnnxNode::known_outcome(Value condition) const {
  const std::optional<bool> constant = try_decide(condition);
  return constant ? constant : find_outcome(scope_.state().decisions, condition);
}

bool OnnxNode::decide(Value condition) const {
  if (const std::optional<bool> known = known_outcome(condition)) return *known;
  throw Undecided(condition);
}

bool OnnxNode::has_output(int64_t index) const {
  return index < output_count() && !proto_.outputs[index].empty();
}

const AttributeProto* OnnxNode::find_attribute(std::string_view name) const {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) return nullptr;
  return found->reference.empty() ? &*found : scope_.function_attribute(found->reference);
}

const AttributeProto& OnnxNode::attribute(std::string_view name) const {
  const AttributeProto* found = find_attribute(name);
  if (found == nullptr) fail_invalid("the attribute '{}' is missing", name);
  return *found;
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return only_element(attribute(name).ints, name, "an integer");
}

bool OnnxNode::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback) != 0;
}

float OnnxNode::real(std::string_view name, std::optional<float> fallback) const {
  if (fallback && !has(name)) return *fallback;
  if (!attribute(name).ints.empty()) return static_cast<float>(integer(name));
  return only_element(attribute(name).floats, name, "a number");
}

Ints OnnxNode::integers(std::string_view name) const {
  const AttributeProto& found = attribute(name);
  if (!found.floats.empty() || !found.strings.empty() || found.tensor) {
    fail_invalid("the attribute '{}' must be a list of integers", name);
  }
  return found.ints;
}

Ints OnnxNode::integers(std::string_view name, Ints fallback) const {
  return has(name) && !integers(name).empty() ? integers(name) : std::move(fallback);
}

std::vector<float> OnnxNode::reals(std::string_view name) const { return attribute(name).floats; }

std::string_view OnnxNode::text(std::string_view name,
                                std::optional<std::string_view> fallback) const {
  if (fallback && !has(name)) return *fallback;
  return only_element(attribute(name).strings, name, "a string");
}

std::string_view OnnxNode::choice(std::string_view name,
                                  std::initializer_list<std::string_view> choices) const {
  if (text(name, "").empty()) return *choices.begin();
  if (std::ranges::find(choices, text(name)) == choices.end()) {
    fail_invalid("the attribute '{}' is '{}', but must be one of {}", name, text(name),
                 join(choices));
  }
  return text(name);
}

Tensor OnnxNode::tensor(std::string_view name) const {
  const AttributeProto& found = attribute(name);
  if (!found.tensor) fail_invalid("the attribute '{}' must be a tensor", name);
  return scope_.state().tensors.load(*found.tensor);
}

Tensor OnnxNode::listed_tensor(std::string_view name, DType dtype) const {
  const AttributeProto* found = find_attribute(name);
  if (found == nullptr) return Tensor::allocate(dtype, {0});
  const auto& [ints, floats, texts] = std::tie(found->ints, found->floats, found->strings);
  Tensor listed = Tensor::from_ints(DType::i64, {std::ssize(ints)}, ints);
  if (dtype == DType::string) {
    listed = string_tensor({std::ssize(texts)}, {texts.begin(), texts.end()});
  } else if (dtype == DType::f32) {
    listed = Tensor::from_doubles(dtype, {std::ssize(floats)}, {floats.begin(), floats.end()});
  }
  if (listed.count() != std::ssize(ints) + std::ssize(floats) + std::ssize(texts)) {
    fail_invalid("the attribute '{}' must hold values of {}", name, dtype);
  }
  return listed;
}

DType OnnxNode::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && integer(name, 0) == 0 ? *fallback : to_dtype(integer(name));
}

int64_t OnnxNode::axis(int64_t fallback, int64_t rank) const {
  return normalize_axis(integer("axis", fallback), rank);
}

std::optional<Ints> OnnxNode::axes(int64_t input_index) const {
  if (has_input(input_index)) return constant_input(input_index).to_ints();
  return has("axes") ? std::optional(integers("axes")) : std::nullopt;
}

const GraphProto& OnnxNode::subgraph(std::string_view name) const {
  const AttributeProto& found = attribute(name);
  if (!found.graph) fail_invalid("the attribute '{}' must be a graph", name);
  return *found.graph;
}

Structures OnnxNode::call_subgraph(std::string_view name, const Structures& arguments,
                                   Value trip) const {
  return scope_.call_subgraph(subgraph(name), arguments, random_site().within(name, trip));
}

Values OnnxNode::call_on_tensors(std::string_view name, const Values& arguments, Value trip) const {
  return to_tensors(call_subgraph(name, {arguments.begin(), arguments.end()}, trip),
                    fmt::format("an output of its '{}'", name));
}

Values OnnxNode::apply_as(std::string_view op_type, const Values& inputs,
                          std::optional<std::vector<AttributeProto>> attributes) const {
  NodeProto other = proto_;
  other.op_type = op_type;
  other.domain = {};
  other.inputs.resize(inputs.size());
  if (attributes) other.attributes = std::move(*attributes);
  Values outputs;
  const OnnxNode node(other, scope_, {inputs.begin(), inputs.end()});
  for (const Structure& output : call_rule(find_rule(other)->function, node))
    outputs.push_back(output ? output.tensor(op_type) : Value());
  return outputs;
}

RandomSite OnnxNode::random_site() const {
  // Names of nodes may repeat, and those of values may not.
  return scope_.random_site().within(join(proto_.outputs));
}

}  // namespace brz::onnx
