#include "importers/common/ports.h"

#include <algorithm>

#include "formulas/formulas.h"

namespace brz {
namespace {

List add_sequence(Graph& graph, const Port& port, DType dtype, const Tensor& ranks) {
  const Ints each = ranks.to_ints();
  const bool share_a_rank = ranks.rank() == 0;
  const Size count = share_a_rank ? Size::symbol(graph.fresh_symbol("length")) : ranks.count();
  const int64_t columns = kFirstSizeColumn + (each.empty() ? 0 : std::ranges::max(each));
  const Value elements = graph.add_input(
      port.name, {dtype, {Size::symbol(graph.fresh_symbol("elements"))}}, Role::elements);
  const Value layout = graph.add_input(port.name, {DType::i64, {count, columns}}, Role::layout);
  if (share_a_rank) return {&graph, dtype, List::Ragged{elements, layout, {PartialShape(each[0])}}};
  Values tensors;
  for (const int64_t rank : each) {
    tensors.push_back(unpack(elements, take(layout, 0, std::ssize(tensors)), PartialShape(rank)));
  }
  return make_list(graph, dtype, std::move(tensors));
}

Tensor sequence_ranks(const Port& port, const ImportOptions& options) {
  if (port.sizes) return Tensor::from_ints(DType::i64, {}, {std::ssize(*port.sizes)});
  const auto given = options.values.find(port.name);
  if (given != options.values.end()) return given->second;
  throw InputValuesNeeded(
      {port.name},
      fmt::format("input '{}' declares no rank, so the model needs an example of it", port.name));
}

}  // namespace

Value add_tensor_input(Graph& graph, const Port& port, InputTypes& types,
                       const ImportOptions& options) {
  const Value input = graph.add_input(port.name, types.type_of(port));
  const auto value = options.values.find(port.name);
  // The caller's memory may change or go after this call.
  return value == options.values.end() ? input : constant(graph, value->second.clone());
}

Structure add_structured_input(Graph& graph, const Port& port, InputTypes& types,
                               const ImportOptions& options) {
  if (port.key_dtype) {
    const Shape entries = {Size::symbol(graph.fresh_symbol("entries"))};
    const Value keys = graph.add_input(port.name, {*port.key_dtype, entries}, Role::keys);
    return Map{keys, graph.add_input(port.name, {port.dtype.value(), entries})};
  }
  if (port.is_optional && !port.sizes && !options.ranks.contains(port.name)) {
    return Structure::absent(graph);
  }
  Structure input;
  if (port.is_optional) {
    input.present = graph.add_input(port.name, {DType::boolean, {}}, Role::presence);
  }
  if (port.is_sequence) {
    input.contents =
        add_sequence(graph, port, port.dtype.value_or(DType::f32), sequence_ranks(port, options));
    return input;
  }
  Port untied = port;
  if (untied.sizes) {
    for (DeclaredSize& size : *untied.sizes) size.name.clear();
  }
  input.contents = add_tensor_input(graph, untied, types, options);
  return input;
}

void add_structured_output(Graph& graph, const std::string& name, const Structure& structure) {
  if (structure.present) graph.add_output(name, structure.present, Role::presence);
  if (const Value* tensor = structure.if_tensor()) graph.add_output(name, *tensor);
  if (const Map* map = structure.if_map()) {
    graph.add_output(name, map->keys, Role::keys);
    graph.add_output(name, map->values);
  }
  if (const List* list = structure.if_list()) {
    const List::Ragged ragged = to_ragged(*list);
    graph.add_output(name, ragged.elements, Role::elements);
    graph.add_output(name, ragged.layout, Role::layout);
  }
}

void add_output_of_varying_rank(Graph& graph, const std::string& name, const List& holder) {
  const List::Ragged ragged = to_ragged(holder);
  graph.add_output(name, ragged.elements);
  graph.add_output(name, ragged.layout, Role::layout);
}

}  // namespace brz
