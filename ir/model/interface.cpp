#include "ir/model/interface.h"

#include <algorithm>

#include "ir/limits.h"

namespace brz {
namespace {

bool fits(Role role, const Type& type) {
  switch (role) {
    case Role::variable_is_set:
    case Role::presence: return type == Type{DType::boolean, {}};
    case Role::elements: return type.rank() == 1;
    case Role::keys:
      return type.rank() == 1 && (type.dtype == DType::i64 || type.dtype == DType::string);
    case Role::layout:
      return type.dtype == DType::i64 && type.rank() == 2 && type.shape[1].is_constant() &&
             type.shape[1].constant() >= kFirstSizeColumn &&
             type.shape[1].constant() <= kFirstSizeColumn + kMaxRank;
    case Role::entropy: return type == Type{DType::i64, {2}};
    case Role::variable:
    case Role::tensor: break;
  }
  return true;
}

void expect_fit(const std::string& name, Role role, const Type& type) {
  if (fits(role, type)) return;
  fail_invalid("'{}' cannot have {} in the role {}", name, type, to_string(role));
}

}  // namespace

std::vector<PortParts> group_by_role(const std::vector<std::string>& names,
                                     const std::vector<Role>& roles) {
  std::vector<PortParts> ports;
  for (size_t next = 0; next < names.size();) {
    PortParts port{.name = names[next], .first = next};
    const auto accept = [&](Role role) -> std::optional<size_t> {
      if (next == names.size() || roles[next] != role || names[next] != port.name) return {};
      return next++;
    };
    if (accept(Role::entropy) || accept(Role::variable) || accept(Role::variable_is_set)) continue;
    port.keys = accept(Role::keys);
    if (!port.keys) {
      port.presence = accept(Role::presence);
      port.data = accept(Role::elements);
    }
    port.is_sequence = port.data.has_value();
    if (!port.data) port.data = accept(Role::tensor);
    if (port.keys && !port.data) fail_invalid("the keys of '{}' lack values", port.name);
    if (port.data && !port.keys) port.layout = accept(Role::layout);
    if (port.is_sequence && !port.layout) {
      fail_invalid("the elements of '{}' lack a layout", port.name);
    }
    if (next == port.first) fail_invalid("the layout of '{}' follows no elements", port.name);
    port.end = next;
    ports.push_back(std::move(port));
  }
  return ports;
}

void select_outputs(Graph& graph, const std::vector<std::string>& names,
                    const std::function<Value(const std::string&)>& find) {
  const std::vector<PortParts> outputs = group_by_role(graph.output_names, graph.output_roles);
  const std::vector<std::string> old_names = std::exchange(graph.output_names, {});
  const Values results = std::exchange(graph.body.results, {});
  const std::vector<Role> roles = std::exchange(graph.output_roles, {});
  for (const std::string& name : names) {
    const auto output = std::ranges::find(outputs, name, &PortParts::name);
    if (output == outputs.end()) {
      graph.add_output(name, find(name));
      continue;
    }
    for (size_t i = output->first; i < output->end; ++i)
      graph.add_output(name, results[i], roles[i]);
  }
  for (size_t i = 0; i < roles.size(); ++i) {
    if (!is_of_variable(roles[i])) continue;
    for (const PortParts& output : outputs) {
      if (std::ranges::count(names, output.name) > 0) continue;
      fail_invalid("the graph writes the variable '{}' on every call, so '{}' must be fetched too",
                   old_names[i], output.name);
    }
    graph.add_output(old_names[i], results[i], roles[i]);
  }
}

void verify_interface(const Graph& graph) {
  if (graph.input_roles.size() != graph.input_names.size() ||
      graph.output_roles.size() != graph.output_names.size()) {
    fail_invalid("the graph's inputs and outputs do not match their roles");
  }
  for (size_t i = 0; i < graph.input_names.size(); ++i) {
    expect_fit(graph.input_names[i], graph.input_roles[i], graph.body.parameters[i]->type());
  }
  for (size_t i = 0; i < graph.output_names.size(); ++i) {
    expect_fit(graph.output_names[i], graph.output_roles[i], graph.body.results[i].type());
  }
  if (std::ranges::count(graph.output_roles, Role::entropy) > 0) {
    fail_invalid("only an input can have the role entropy");
  }
  for (const PortParts& output : group_by_role(graph.output_names, graph.output_roles)) {
    if (!output.keys) continue;
    const Value values = graph.body.results[output.data.value()];
    if (values.rank() < 1 || values.rank() > 2 ||
        values.dim(-1) != graph.body.results[*output.keys].dim(0))
      fail_invalid("the values of '{}' do not fit its keys", output.name);
  }
  for (const PortParts& input : group_by_role(graph.input_names, graph.input_roles)) {
    if (!input.data) fail_invalid("the optional input '{}' has no contents", input.name);
    if (input.keys && graph.body.parameters[*input.data]->type().rank() != 1)
      fail_invalid("the values of '{}' do not fit its keys", input.name);
    if (input.layout && !input.is_sequence) {
      fail_invalid("the layout of '{}' follows no elements", input.name);
    }
  }
}

}  // namespace brz
