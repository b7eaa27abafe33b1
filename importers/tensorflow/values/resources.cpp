#include "importers/tensorflow/values/resources.h"

#include "formulas/formulas.h"
#include "importers/tensorflow/values/tensor_list.h"
#include "ir/analysis/contents.h"

namespace brz::tf {
namespace {

// The first letter of a cell's name tells its kind.
constexpr char kValue = '$';
constexpr char kIsSet = '?';
constexpr char kArray = '#';
constexpr char kEffects = '!';

}  // namespace

Datum Resources::declare(Variable variable) {
  const std::string name = kValue + variable.port.name;
  const Port port = variable.port;
  const Port& known = variables_.try_emplace(name, std::move(variable)).first->second.port;
  if (to_string(known) != to_string(port)) {
    fail_invalid("the variable '{}' is declared as {} and as {}", port.name, to_string(known),
                 to_string(port));
  }
  return Datum::handle(name);
}

Datum Resources::create(std::string_view name, Datum list, bool grows) {
  const std::string unique = kArray + std::string(name);
  arrays_[unique] = {grows};
  cells[unique] = std::move(list);
  return Datum::handle(unique);
}

Datum Resources::gradient_of(const std::string& array, std::string_view source) {
  const std::string name = fmt::format("{}@{}", array, source);
  arrays_.try_emplace(name, TensorArray{arrays_.at(array).grows, array});
  return Datum::handle(name);
}

const Variable* Resources::find_variable(const Datum& handle) const {
  const auto found = variables_.find(handle.resource);
  return found != variables_.end() ? &found->second : nullptr;
}

const TensorArray* Resources::find_array(const Datum& handle) const {
  const auto found = arrays_.find(handle.resource);
  return found != arrays_.end() ? &found->second : nullptr;
}

Value Resources::read(const Variable& variable) {
  if (const Value set = tracks_setting_ ? is_set(variable) : Value();
      set && known_contents(set) != Shape{1}) {
    check(set, fmt::format("the variable '{}' has no value", variable.port.name));
  }
  return cell(kValue + variable.port.name).tensor;
}

void Resources::write(const Variable& variable, Value value) {
  const Port& port = variable.port;
  if (value.dtype() != port.dtype || (port.sizes && std::ssize(*port.sizes) != value.rank())) {
    fail_invalid("the variable '{}' is {}, and cannot hold {}", port.name, to_string(port),
                 value.type());
  }
  Shape shape = value.shape();
  for (size_t axis = 0; port.sizes && axis < shape.size(); ++axis) {
    if (const std::optional<int64_t> size = (*port.sizes)[axis].value) shape[axis] = *size;
  }
  value = with_shape(value, shape);
  // A value that was computed elsewhere has to come to the variable's device.
  if (variable.origin.device != Device{} && !value.node->origin.same_placement(graph_.origin)) {
    value = graph_.add({Op::copy, {value}}).result();
  }
  cells[kValue + port.name] = value;
  if (tracks_setting_) cells[kIsSet + port.name] = scalar(graph_, DType::boolean, 1);
}

Value Resources::is_set(const Variable& variable) {
  return cell(kIsSet + variable.port.name).tensor;
}

void Resources::add_effect(const std::function<Value(Value)>& add) {
  const std::string name(1, kEffects);
  cells[name] = add(cell(name).tensor);
}

bool Resources::has_effects() const { return cells.contains(std::string(1, kEffects)); }

Value Resources::add_input(const Variable& variable, Type type, Role role) {
  const Value input = graph_.add_input(variable.port.name, std::move(type), role);
  input.node->origin = {};
  return input;
}

Datum Resources::cell(const std::string& name) {
  if (const auto found = cells.find(name); found != cells.end()) return found->second;
  if (name.front() == kEffects) return scalar(graph_, DType::boolean, 1);
  if (name.front() == kArray) {
    const std::string& forward = arrays_.at(name).forward;
    return forward.empty() ? Datum() : zeros_like(graph_, cell(forward));
  }
  Variable& variable = variables_.at(kValue + name.substr(1));
  if (tracks_setting_ && !variable.was_set) {
    variable.was_set = add_input(variable, {DType::boolean, {}}, Role::variable_is_set);
  }
  if (name.front() == kIsSet) return variable.was_set;
  if (variable.initial) return variable.initial;
  if (!variable.port.sizes) {
    fail_unsupported("the variable '{}' declares no rank", variable.port.name);
  }
  Type type{*variable.port.dtype, {}};
  for (const DeclaredSize& size : *variable.port.sizes) {
    type.shape.push_back(size.value ? *size.value : Size::symbol(graph_.fresh_symbol("variable")));
  }
  return variable.initial = add_input(variable, std::move(type), Role::variable);
}

bool Resources::exists(const std::string& name, const Cells& earlier) const {
  if (name.front() != kArray || earlier.contains(name)) return true;
  const std::string& forward = arrays_.at(name).forward;
  return !forward.empty() && exists(forward, earlier);
}

void Resources::add_outputs() {
  for (const auto& [name, value] : cells) {
    if (name.front() == kArray || name.front() == kEffects) continue;
    graph_.add_output(name.substr(1), value.tensor,
                      name.front() == kValue ? Role::variable : Role::variable_is_set);
  }
}

}  // namespace brz::tf
