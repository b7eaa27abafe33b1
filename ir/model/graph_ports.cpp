#include "ir/model/graph_ports.h"

#include <algorithm>

#include "ir/model/interface.h"

namespace brz {
namespace {

Port port_of(const PortParts& parts, const Values& values) {
  Port port{.name = parts.name,
            .is_sequence = parts.is_sequence,
            .is_optional = parts.presence.has_value()};
  if (!parts.data) return port;
  port.dtype = values[*parts.data].dtype();
  if (parts.keys) {
    port.key_dtype = values[*parts.keys].dtype();
    port.is_sequence = values[*parts.data].rank() == 2;
    if (!port.is_sequence) port.sizes.emplace(1);
    return port;
  }
  if (parts.layout && !parts.is_sequence) return port;
  port.sizes.emplace();
  if (parts.layout) {
    port.sizes->resize(values[*parts.layout].dim(1).constant() - kFirstSizeColumn);
    return port;
  }
  for (const Size& size : values[*parts.data].shape()) {
    port.sizes->push_back(size.is_constant() ? DeclaredSize{size.constant(), ""}
                                             : DeclaredSize{std::nullopt, to_string(size)});
  }
  return port;
}

}  // namespace

std::string to_string(const Port& port) {
  const auto size_text = [](const DeclaredSize& size) {
    if (size.value) return std::to_string(*size.value);
    return size.name.empty() ? std::string("?") : size.name;
  };
  if (port.key_dtype) {
    return fmt::format("{}map from {} to {}", port.is_sequence ? "sequence of " : "",
                       *port.key_dtype, port.dtype ? to_string(*port.dtype) : "?");
  }
  return fmt::format("{}{}{}[{}]", port.is_optional ? "optional " : "",
                     port.is_sequence ? "sequence of " : "",
                     port.dtype ? to_string(*port.dtype) : "?",
                     port.sizes ? join(*port.sizes, ", ", size_text) : "...");
}

std::vector<Port> input_ports(const Graph& graph) {
  Values values;
  for (const auto& parameter : graph.body.parameters) values.push_back(parameter->result());
  std::vector<Port> ports;
  for (const PortParts& parts : group_by_role(graph.input_names, graph.input_roles)) {
    if (std::ranges::count(ports, parts.name, &Port::name) > 0) {
      fail_invalid("the model has two inputs named '{}'", parts.name);
    }
    ports.push_back(port_of(parts, values));
  }
  return ports;
}

std::vector<Port> output_ports(const Graph& graph) {
  std::vector<Port> ports;
  for (const PortParts& parts : group_by_role(graph.output_names, graph.output_roles)) {
    Port& port = ports.emplace_back(port_of(parts, graph.body.results));
    if (port.is_sequence) port.sizes.reset();  // its layout only bounds the ranks
  }
  return ports;
}

std::vector<Port> variable_ports(const Graph& graph) {
  std::vector<Port> ports;
  const auto add = [&](const std::string& name, Role role, Value value) {
    if (role != Role::variable || std::ranges::count(ports, name, &Port::name) > 0) return;
    ports.push_back(port_of({.name = name, .data = 0}, {value}));
  };
  for (size_t i = 0; i < graph.input_names.size(); ++i) {
    add(graph.input_names[i], graph.input_roles[i], graph.body.parameters[i]->result());
  }
  for (size_t i = 0; i < graph.output_names.size(); ++i) {
    add(graph.output_names[i], graph.output_roles[i], graph.body.results[i]);
  }
  return ports;
}

}  // namespace brz
