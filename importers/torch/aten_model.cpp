#include "importers/torch/aten_model.h"

#include "formulas/formulas.h"
#include "importers/torch/scope.h"
#include "ir/checks/verifier.h"
#include "ir/model/input_types.h"
#include "ir/model/interface.h"

namespace brz::aten {
namespace {

using Kind = Argument::Kind;

/// An input's size that is a formula goes by the input's name and its axis.
Port port_of(const Declared& declared, bool is_input) {
  std::vector<DeclaredSize> sizes;
  for (const Argument& size : declared.shape) {
    DeclaredSize& next = sizes.emplace_back();
    if (size.kind == Kind::integer) next.value = size.integer;
    if (size.kind == Kind::symbol) next.name = size.text;
    if (size.kind == Kind::formula && is_input)
      next.name = fmt::format("{}_{}", declared.name, sizes.size() - 1);
  }
  return {declared.name, declared.dtype,
          declared.order.empty() ? sizes : permuted(sizes, declared.order)};
}

bool is_given(const Declared& input) { return !input.elements && !input.is_variable; }

std::vector<Port> input_ports(const Program& program, bool of_variables) {
  std::vector<Port> ports;
  for (const Declared& input : program.inputs) {
    if (of_variables ? input.is_variable : is_given(input)) ports.push_back(port_of(input, true));
  }
  return ports;
}

std::vector<Port> output_ports(const Program& program) {
  std::vector<Port> ports;
  for (const Output& output : program.outputs) {
    if (!output.declared.is_variable) ports.push_back(port_of(output.declared, false));
  }
  return ports;
}

Value held_value(Scope& scope, const Declared& input) {
  Graph& graph = scope.graph;
  if (!input.elements) {
    const Shape shape = scope.symbols.shape_of(input.shape);
    return graph.add_input(
        input.name, {input.dtype, input.order.empty() ? shape : permuted(shape, input.order)},
        Role::variable);
  }
  const Value first = constant(graph, *input.elements);
  if (!input.is_variable) return first;
  const Value held = graph.add_input(input.name, first.type(), Role::variable);
  return select(graph.add_input(input.name, {DType::boolean, {}}, Role::variable_is_set), held,
                first);
}

void add_inputs(Scope& scope, const Program& program, const ImportOptions& options) {
  const std::vector<Port> ports = input_ports(program, false);
  InputTypes types(scope.graph, ports, options);
  Values values;
  for (const Port& port : ports) {
    values.push_back(scope.graph.add_input(port.name, types.type_of(port)));
    for (int64_t axis = 0; axis < values.back().rank(); ++axis) {
      const DeclaredSize& size = (*port.sizes)[axis];
      if (!size.value) scope.symbols.define(size.name, values.back().dim(axis));
    }
  }
  // The sizes of the tensors may be formulas of the numbers.
  for (const bool are_numbers : {true, false}) {
    auto next = values.begin();
    for (const Declared& input : program.inputs) {
      const Value given = is_given(input) ? *next++ : Value();
      if ((input.number.kind != Kind::none) != are_numbers) continue;
      const Value x = from_memory(given ? given : held_value(scope, input), input);
      scope.define(input, with_shape(x, scope.symbols.shape_of(input.shape)));
    }
  }
}

/// Stands in for the result of a call that was refused, so that the later ones can be tried.
void add_unknown(Scope& scope, const Declared& result) {
  Shape shape;
  for (const Argument& size : result.shape) {
    shape.push_back(scope.symbols.is_new(size) ? Size::symbol(scope.graph.fresh_symbol("n"))
                                               : scope.symbols.size_of(size));
  }
  scope.define(result, scope.graph.add_input(result.name, {result.dtype, shape}));
}

class AtenModel final : public Model {
 public:
  explicit AtenModel(Program program)
      : Model(input_ports(program, false), output_ports(program), input_ports(program, true)),
        program_(std::move(program)) {}

  std::unique_ptr<Graph> import(const ImportOptions& options) const override {
    auto graph = std::make_unique<Graph>();
    Evaluator evaluator;
    Scope scope(*graph, evaluator);
    add_inputs(scope, program_, options);
    for (const Call& call : program_.calls) scope.add(call);
    for (const auto& [declared, value] : program_.outputs) {
      graph->add_output(declared.name, to_memory(scope.value_of(value), declared),
                        declared.is_variable ? Role::variable : Role::tensor);
    }
    if (!options.fetches.empty()) {
      select_outputs(*graph, options.fetches, [&](const std::string& name) {
        return scope.value_of({.kind = Kind::value, .text = name});
      });
    }
    verify(*graph);
    return graph;
  }

 private:
  Program program_;
};

}  // namespace

std::unique_ptr<Model> open_model(const FileBytes& file) {
  return std::make_unique<AtenModel>(read_program(file));
}

std::map<std::string, std::string> find_refusals(const FileBytes& file) {
  const Program program = read_program(file);
  Graph graph;
  Evaluator evaluator;
  Scope scope(graph, evaluator);
  add_inputs(scope, program, {});
  std::map<std::string, std::string> refusals;
  for (const Call& call : program.calls) {
    try {
      scope.add(call);
    } catch (const Error& error) {
      refusals.emplace(call.name, error.what());
      for (const std::optional<Declared>& result : call.results) {
        if (result && !result->name.empty()) add_unknown(scope, *result);
      }
    }
  }
  return refusals;
}

}  // namespace brz::aten
