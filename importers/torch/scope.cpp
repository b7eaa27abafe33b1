#include "importers/torch/scope.h"

#include "formulas/formulas.h"
#include "importers/torch/rules.h"

namespace brz::aten {

Value from_memory(Value x, const Declared& declared) {
  return declared.order.empty() ? x : transpose(x, inverse_permutation(declared.order));
}

Value to_memory(Value x, const Declared& declared) {
  return declared.order.empty() ? x : transpose(x, declared.order);
}

void Scope::define_number(const Declared& declared, Value value) {
  value = reshape(value, {});
  if (!symbols.is_new(declared.number)) {
    check(equal(value, cast(symbols.value_of(declared.number), value.dtype())),
          "a number is not what the program has promised");
  } else if (declared.is_size) {
    symbols.define(declared.number.text, to_size(value));
  } else {
    symbols.define(declared.number.text, value);
  }
}

void Scope::define(const Declared& declared, Value value) {
  value = cast(value, declared.dtype);
  if (declared.number.kind != Argument::Kind::none) define_number(declared, value);
  for (int64_t axis = 0; axis < value.rank() && value.rank() == std::ssize(declared.shape);
       ++axis) {
    if (symbols.is_new(declared.shape[axis]))
      symbols.define(declared.shape[axis].text, value.dim(axis));
  }
  if (declared.is_complex) complex_.insert(declared.name);
  values_[declared.name] = reshape_by_axes(value, symbols.shape_of(declared.shape));
}

void Scope::add(const Call& call) {
  const Origin outer = std::exchange(graph.origin, {{call.source}});
  try {
    const Values results = apply_rule(AtenNode(*this, call));
    for (size_t i = 0; i < call.results.size(); ++i) {
      if (!call.results[i] || call.results[i]->name.empty()) continue;
      if (i >= results.size() || !results[i]) fail_unsupported("Braze lacks its result {}", i);
      define(*call.results[i], results[i]);
    }
  } catch (const Error& error) {
    throw error.within(fmt::format("node '{}' ({})", call.source, call.op));
  }
  graph.origin = outer;
}

Value Scope::value_of(const Argument& argument) const {
  if (argument.kind != Argument::Kind::value) return symbols.value_of(argument);
  const auto found = values_.find(argument.text);
  if (found == values_.end()) fail_invalid("the graph has no value '{}'", argument.text);
  return found->second;
}

Values Scope::call(const Program& program, const Values& operands, RandomSite inner_site) const {
  Scope inner(graph, evaluator);
  inner.symbols = symbols;
  inner.site = std::move(inner_site);
  auto next = operands.begin();
  for (const Declared& input : program.inputs) {
    if (!input.elements && next == operands.end()) fail_invalid("its graph has too few operands");
    const Value value =
        input.elements ? from_memory(constant(graph, *input.elements), input) : *next++;
    // A number that the outer graph has defined needs no check.
    if (input.number.kind == Argument::Kind::none || inner.symbols.is_new(input.number))
      inner.define(input, value);
  }
  for (const Call& each : program.calls) inner.add(each);
  Values results;
  for (const Output& output : program.outputs) results.push_back(inner.value_of(output.value));
  return results;
}

}  // namespace brz::aten
