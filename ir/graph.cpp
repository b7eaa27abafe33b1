#include "ir/graph.h"

#include <algorithm>

#include "ir/checks/requirements.h"

namespace brz {
namespace {

template <class T>
const T& attribute_or_empty(const Node& node, std::string_view name) {
  static const T empty{};
  const AttributeValue* value = node.find_attribute(name);
  return value != nullptr ? std::get<T>(*value) : empty;
}

const AttributeSpec& spec_of(Op op, std::string_view name) {
  return *std::ranges::find(info(op).attributes, name, &AttributeSpec::name);
}

}  // namespace

Values Node::results() const {
  Values values;
  values.reserve(types.size());
  for (int i = 0; i < std::ssize(types); ++i) values.push_back(result(i));
  return values;
}

const AttributeValue* Node::find_attribute(std::string_view name) const {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

int64_t Node::integer(std::string_view name) const {
  return attribute_or_empty<int64_t>(*this, name);
}

float Node::real(std::string_view name) const { return attribute_or_empty<float>(*this, name); }

const Ints& Node::integers(std::string_view name) const {
  return attribute_or_empty<Ints>(*this, name);
}

const Shape& Node::sizes(std::string_view name) const {
  return attribute_or_empty<Shape>(*this, name);
}

const std::string& Node::text(std::string_view name) const {
  return attribute_or_empty<std::string>(*this, name);
}

int Node::choice(std::string_view name) const {
  const std::vector<std::string_view>& choices = spec_of(op, name).choices;
  return static_cast<int>(std::ranges::find(choices, text(name)) - choices.begin());
}

Attribute choice_attribute(Op op, std::string_view name, int64_t position) {
  const AttributeSpec& spec = spec_of(op, name);
  if (position < 0 || position >= std::ssize(spec.choices))
    fail_invalid("'{}' has no choice number {}", name, position);
  return {spec.name, std::string(spec.choices[position])};
}

const Tensor& Node::tensor() const { return attribute_or_empty<Tensor>(*this, "value"); }

std::optional<Op> Node::combiner() const {
  const AttributeValue* value = find_attribute("combine");
  return value != nullptr ? std::optional(std::get<Op>(*value)) : std::nullopt;
}

std::string describe(const Node& node) {
  if (node.origin.sources.empty()) return fmt::format("an unnamed node ({})", node.op);
  return fmt::format("node '{}' ({})", node.origin.sources.front(), node.op);
}

Value Graph::add_input(std::string name, Type type, Role role) {
  std::vector<std::string> defines;
  for (const Size& size : type.shape) {
    const std::string* symbol = size.as_symbol();
    if (symbol != nullptr && input_symbols_.insert(*symbol).second) defines.push_back(*symbol);
  }
  input_names.push_back(std::move(name));
  input_roles.push_back(role);
  const Insertion insertion(*this, body);
  const Value input = add_parameter(std::move(type), std::move(defines));
  input.node->origin.sources.clear();
  return input;
}

void Graph::add_output(std::string name, Value value, Role role) {
  output_names.push_back(std::move(name));
  output_roles.push_back(role);
  body.results.push_back(value);
}

Value Graph::add_parameter(Type type, std::vector<std::string> defines) {
  symbols_.insert(defines.begin(), defines.end());
  insertion_->parameters.push_back(
      std::make_unique<Node>(Node{.op = Op::parameter,
                                  .types = {std::move(type)},
                                  .defines = std::move(defines),
                                  .origin = {{}, origin.device, origin.group},
                                  .graph = this}));
  return insertion_->parameters.back()->result();
}

Node& Graph::add(Node node) {
  node.graph = this;
  node.origin = origin;
  node.types = infer_types(node);
  symbols_.insert(node.defines.begin(), node.defines.end());
  insertion_->nodes.push_back(std::make_unique<Node>(std::move(node)));
  return *insertion_->nodes.back();
}

std::string Graph::fresh_symbol(std::string_view hint) {
  std::string name(hint);
  while (!reserve_symbol(name)) name = fmt::format("{}.{}", hint, ++symbol_counter_);
  return name;
}

}  // namespace brz
