#include "session/calls/signature.h"

#include "session/boundary.h"
#include "support/spelling.h"

namespace brz {
namespace {

std::string describe_port(const Port& port) {
  return fmt::format("'{}' ({})", port.name, to_string(port));
}

}  // namespace

Port with_fixed_sizes(Port port, const std::map<std::string, int64_t>& dims) {
  if (!port.sizes) return port;
  for (DeclaredSize& size : *port.sizes) {
    if (const auto fixed = dims.find(size.name); fixed != dims.end()) size = {fixed->second, ""};
  }
  return port;
}

braze::Port to_public(const Port& port) {
  braze::Port result{.name = port.name,
                     .has_default = port.has_default,
                     .is_sequence = port.is_sequence,
                     .is_optional = port.is_optional};
  if (port.dtype) result.dtype = to_public(*port.dtype);
  if (port.key_dtype) result.key_dtype = to_public(*port.key_dtype);
  if (port.sizes) {
    result.shape.emplace();
    for (const auto& size : *port.sizes) result.shape->push_back({size.value, size.name});
  }
  return result;
}

Signature::Signature(std::vector<Port> inputs, const std::map<std::string, int64_t>& dims)
    : inputs_(std::move(inputs)) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i] = with_fixed_sizes(std::move(inputs_[i]), dims);
    positions_.emplace(inputs_[i].name, i);
  }
}

std::string_view without_first_output(std::string_view name) {
  return name.ends_with(":0") ? name.substr(0, name.size() - 2) : name;
}

std::optional<size_t> Signature::find(std::string_view name) const {
  auto found = positions_.find(name);
  if (found == positions_.end()) found = positions_.find(without_first_output(name));
  return found != positions_.end() ? std::optional(found->second) : std::nullopt;
}

size_t Signature::position(std::string_view name) const {
  if (const std::optional<size_t> found = find(name)) return *found;
  std::vector<std::string_view> names;
  std::vector<std::string> required;
  for (const Port& port : inputs_) {
    names.push_back(port.name);
    if (!port.has_default) required.push_back(describe_port(port));
  }
  fail_invalid("the model has no input '{}'{}\n  it takes {}", name, spelling_hint(name, names),
               required.empty() ? "no inputs" : join(required));
}

std::vector<const Tensor*> Signature::arrange(std::span<const braze::Input> given) const {
  std::vector<const Tensor*> arguments(inputs_.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const size_t at = position(given[i].name, i);
    if (inputs_[at].is_sequence || inputs_[at].key_dtype) {
      fail_invalid("input '{}' is a tensor, but the model takes {}", given[i].name,
                   to_string(inputs_[at]));
    }
    if (arguments[at] != nullptr) fail_invalid("input '{}' is given twice", given[i].name);
    arguments[at] = &braze::TensorAccess::unwrap(given[i].value);
  }
  return arguments;
}

void Signature::require(Arguments arguments, std::span<const size_t> needed) const {
  std::vector<std::string> missing;
  for (const size_t at : needed) {
    const bool may_be_null = inputs_[at].is_optional && !inputs_[at].sizes;
    if (arguments[at] == nullptr && !may_be_null) missing.push_back(describe_port(inputs_[at]));
  }
  if (missing.empty()) return;
  fail_invalid("missing input{} {}", missing.size() == 1 ? "" : "s", join(missing));
}

}  // namespace brz
