#include "importers/onnx/onnx_model.h"

#include <algorithm>
#include <unordered_set>

#include "importers/common/ports.h"
#include "importers/onnx/rules.h"
#include "importers/onnx/scope.h"
#include "ir/checks/verifier.h"
#include "support/spelling.h"

namespace brz::onnx {
namespace {

DeclaredSize declared_size(const Dimension& dimension) {
  if (dimension.value >= 0) return {dimension.value, ""};
  // Exporters write these for any size that they do not know, so they tie no sizes together.
  const std::string_view name = dimension.name;
  const bool is_placeholder = name == "?" || name == "*" || name == "-1" || name == "None";
  return {std::nullopt, std::string(is_placeholder ? "" : name)};
}

std::vector<Port> ports_of(const std::vector<ValueInfoProto>& values) {
  std::vector<Port> ports;
  for (const ValueInfoProto& value : values) {
    Port& port = ports.emplace_back(Port{std::string(value.name), find_dtype(value.data_type)});
    port.is_sequence = value.is_sequence;
    port.is_optional = value.is_optional;
    port.key_dtype = find_dtype(value.key_type);
    if (!value.shape) continue;
    port.sizes.emplace();
    for (const Dimension& dimension : *value.shape) port.sizes->push_back(declared_size(dimension));
  }
  return ports;
}

std::vector<Port> input_ports(const GraphProto& graph) {
  std::unordered_set<std::string_view> initializers;
  for (const TensorProto& initializer : graph.initializers) initializers.insert(initializer.name);
  std::unordered_set<std::string_view> seen;
  std::vector<Port> ports = ports_of(graph.inputs);
  for (Port& port : ports) {
    if (!seen.insert(port.name).second)
      fail_invalid("the model has two inputs named '{}'", port.name);
    port.has_default = initializers.contains(port.name);
  }
  return ports;
}

void open_external_files(const GraphProto& graph, TensorSource& tensors,
                         const OpenFile& open_file) {
  const auto open = [&](const TensorProto& tensor) {
    try {
      tensors.open_external_file(tensor, open_file);
    } catch (const Error& error) {
      throw error.within(fmt::format("tensor '{}'", tensor.name));
    }
  };
  std::ranges::for_each(graph.initializers, open);
  for (const NodeProto& node : graph.nodes) {
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.tensor) open(*attribute.tensor);
      if (attribute.graph) open_external_files(*attribute.graph, tensors, open_file);
    }
  }
}

void require_dtype(const ValueInfoProto& input) {
  try {
    if (input.data_type == 0) fail_invalid("it declares no element type");
    to_dtype(input.data_type);
  } catch (const Error& error) {
    throw error.within(fmt::format("input '{}'", input.name));
  }
}

void require_defined(const GraphProto& graph, const std::vector<std::string>& fetches) {
  Names names = names_of(graph.inputs);
  for (const TensorProto& initializer : graph.initializers) names.push_back(initializer.name);
  for (const NodeProto& node : graph.nodes) {
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  }
  std::erase(names, "");
  const std::unordered_set<std::string_view> defined(names.begin(), names.end());
  for (const std::string& fetch : fetches) {
    if (defined.contains(fetch)) continue;
    const auto node = std::ranges::find(graph.nodes, fetch, &NodeProto::name);
    if (node != graph.nodes.end()) {
      fail_invalid("'{}' names a node, not a value; did you mean its output '{}'?", fetch,
                   join(node->outputs, "' or '"));
    }
    fail_invalid("the model has no value named '{}'{}", fetch, spelling_hint(fetch, names));
  }
}

class OnnxModel : public Model {
 public:
  OnnxModel(ModelProto proto, TensorSource tensors)
      : Model(input_ports(proto.graph), ports_of(proto.graph.outputs)),
        proto_(std::move(proto)),
        tensors_(std::move(tensors)) {}

  bool size_names_are_hints() const override { return true; }

  std::unique_ptr<Graph> import(const ImportOptions& options) const override {
    if (!options.fetches.empty()) require_defined(proto_.graph, options.fetches);
    const Names wanted = options.fetches.empty()
                             ? names_of(proto_.graph.outputs)
                             : Names(options.fetches.begin(), options.fetches.end());
    if (wanted.empty()) fail_invalid("the model has no outputs");
    const Schedule needed = schedule(proto_.graph, wanted);
    require_rules(proto_, needed.nodes);

    auto graph = std::make_unique<Graph>();
    ImportState state{proto_, tensors_, options, *graph};
    Scope scope(state);
    add_inputs(scope, needed, options);
    scope.import_nodes(proto_.graph, needed);
    for (const std::string_view name : wanted) {
      if (name.empty()) fail_invalid("an output of the model has no name");
      if (state.outputs_of_varying_rank.contains(name)) {
        add_output_of_varying_rank(*graph, std::string(name), scope.find(name).list(name));
      } else {
        add_structured_output(*graph, std::string(name), scope.find(name));
      }
    }
    verify(*graph);
    return graph;
  }

 private:
  void add_inputs(Scope& scope, const Schedule& needed, const ImportOptions& options) const {
    Graph& graph = scope.state().graph;
    InputTypes types(graph, inputs(), options);
    for (size_t i = 0; i < inputs().size(); ++i) {
      const Port& input = inputs()[i];
      if (input.has_default && !options.overrides.contains(input.name)) continue;
      if (!options.fetches.empty() && !needed.used.contains(input.name)) continue;
      require_dtype(proto_.graph.inputs[i]);
      scope.define(input.name, input.is_tensor()
                                   ? add_tensor_input(graph, input, types, options)
                                   : add_structured_input(graph, input, types, options));
    }
  }

  ModelProto proto_;
  TensorSource tensors_;
};

}  // namespace

std::unique_ptr<Model> open_model(ModelProto proto, TensorSource tensors,
                                  const OpenFile& open_file) {
  for (const ValueInfoProto& input : proto.graph.inputs) {
    if (input.unsupported_kind.empty()) continue;
    // No call could give such an input. The ops that use it make the more helpful message.
    require_rules(proto, schedule(proto.graph, names_of(proto.graph.outputs)).nodes);
    fail_unsupported("input '{}': {} types are not supported", input.name, input.unsupported_kind);
  }
  open_external_files(proto.graph, tensors, open_file);
  for (const FunctionProto& function : proto.functions)
    open_external_files(function.body, tensors, open_file);
  return std::make_unique<OnnxModel>(std::move(proto), std::move(tensors));
}

}  // namespace brz::onnx
