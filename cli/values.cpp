#include "cli/values.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "cli/failure.h"

namespace brz::cli {
namespace {

// What the names of a map's two tensors end in.
constexpr const char* kKeys = ".keys";
constexpr const char* kValues = ".values";

}  // namespace

std::string item_name(const std::string& sequence, size_t position) {
  return fmt::format("{}[{}]", sequence, position);
}

std::vector<braze::NamedValue> as_values(const std::vector<braze::Port>& ports,
                                         const std::vector<NamedTensor>& inputs) {
  std::multimap<std::string, const NamedTensor*> items;
  std::vector<braze::NamedValue> values;
  for (const NamedTensor& input : inputs) {
    const auto port = std::ranges::find(ports, input.name, &braze::Port::name);
    if (port == ports.end()) {
      items.emplace(input.name, &input);
    } else if (port->is_sequence) {
      fail("input '{0}' is a sequence\n  name its tensors '{0}[0]', '{0}[1]' and so on",
           input.name);
    } else if (port->key_dtype) {
      fail("input '{0}' is a map\n  name its tensors '{0}{1}' and '{0}{2}'", input.name, kKeys,
           kValues);
    } else {
      values.push_back({input.name, input.value});
    }
  }
  for (const braze::Port& port : ports) {
    if (port.key_dtype && items.contains(port.name + kKeys) &&
        items.contains(port.name + kValues)) {
      const auto part = [&](const char* ending) {
        return items.extract(port.name + ending).mapped()->value;
      };
      values.push_back({port.name, braze::Map{part(kKeys), part(kValues)}});
    }
    braze::Sequence sequence;
    while (port.is_sequence) {
      const auto item = items.extract(item_name(port.name, sequence.size()));
      if (item.empty()) break;
      sequence.push_back(item.mapped()->value);
    }
    if (!sequence.empty()) values.push_back({port.name, std::move(sequence)});
  }
  // The rest fit no port. They are passed on, for the session to say what is wrong with them.
  for (const auto& [name, input] : items) values.push_back({input->name, input->value});
  return values;
}

std::vector<NamedTensor> named_tensors(const std::string& name, const braze::Value& value) {
  std::vector<NamedTensor> tensors;
  if (const auto* tensor = std::get_if<braze::Tensor>(&value)) tensors.push_back({name, *tensor});
  if (const auto* map = std::get_if<braze::Map>(&value))
    tensors = {{name + kKeys, map->keys}, {name + kValues, map->values}};
  if (const auto* sequence = std::get_if<braze::Sequence>(&value)) {
    for (const braze::Tensor& item : *sequence)
      tensors.push_back({item_name(name, tensors.size()), item});
  }
  return tensors;
}

}  // namespace brz::cli
