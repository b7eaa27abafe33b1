#include "importers/onnx/structure_flow.h"

#include <algorithm>

#include "formulas/loops.h"
#include "importers/common/flow/regions.h"

namespace brz::onnx {
namespace {

using Kind = Datum::Kind;

Datum datum_of(const List& list) {
  Datum datum(Kind::packed, {});
  if (const auto* separate = list.as<List::Separate>()) {
    datum = {Kind::separate, {separate->tensors.begin(), separate->tensors.end()}};
  } else if (const auto* stacked = list.as<List::Stacked>()) {
    datum = {Kind::stacked, {stacked->rows}};
  } else {
    const auto& [elements, layout, shapes] = std::get<List::Ragged>(list.storage);
    datum.parts = {elements, layout};
    for (const PartialShape& shape : shapes)
      datum.parts.emplace_back(Kind::item_shape, Data()).shape = shape;
  }
  datum.dtype = list.dtype;
  return datum;
}

List list_of(Graph& graph, const Datum& datum) {
  Values tensors;
  std::vector<PartialShape> shapes;
  for (const Datum& part : datum.parts) {
    if (part.tensor) tensors.push_back(part.tensor);
    if (part.shape) shapes.push_back(*part.shape);
  }
  if (datum.kind == Kind::stacked) return {&graph, datum.dtype, List::Stacked{tensors[0]}};
  if (datum.kind != Kind::packed) return make_list(graph, datum.dtype, tensors);
  return {&graph, datum.dtype, List::Ragged{tensors[0], tensors[1], shapes}};
}

Data data_of(std::span<const Structure> structures) {
  Data data;
  for (const Structure& structure : structures) {
    if (structure.if_map() != nullptr)
      fail_unsupported("a map cannot pass through a branch or a loop");
    Datum& datum = data.emplace_back();
    if (const Value* tensor = structure.if_tensor()) datum = *tensor;
    if (const List* list = structure.if_list()) datum = datum_of(cut(*list));
    if (structure.present) datum = {Kind::optional, {structure.present, datum}};
  }
  return data;
}

Structures structures_of(Graph& graph, const Data& data) {
  Structures structures;
  for (const Datum& datum : data) {
    const Datum& inner = datum.kind == Kind::optional ? datum.parts[1] : datum;
    structures.push_back(inner.kind < Kind::separate ? Structure(inner.tensor)
                                                     : list_of(graph, inner));
    if (datum.kind == Kind::optional) structures.back().present = datum.parts[0].tensor;
  }
  return structures;
}

/// A shape for each separate tensor, for the rows, or for each rank.
std::vector<PartialShape> item_shapes(const Form& list) {
  std::vector<PartialShape> shapes;
  for (const Form& part : std::span(list.parts).subspan(list.kind == Kind::packed ? 2 : 0))
    shapes.emplace_back(part.shape->begin() + (list.kind == Kind::stacked ? 1 : 0),
                        part.shape->end());
  return shapes;
}

bool can_stack(const Form& list) {
  if (list.kind != Kind::separate) return list.kind == Kind::stacked;
  const std::vector<PartialShape> common = common_shapes(item_shapes(list));
  return list.parts.size() <= 1 || (common.size() == 1 && is_definite(common.front()));
}

Form join_sequences(const Form& a, const Form& b) {
  if (a.dtype != b.dtype && !a.parts.empty() && !b.parts.empty()) {
    fail_invalid("a sequence holds {} on one path, and {} on another", a.dtype, b.dtype);
  }
  Form list{Kind::separate, a.parts.empty() ? b.dtype : a.dtype};
  std::vector<PartialShape> shapes = item_shapes(a);
  const std::vector<PartialShape> of_b = item_shapes(b);
  if (a.kind == Kind::separate && b.kind == Kind::separate &&
      std::ranges::equal(shapes, of_b, {}, std::ranges::size, std::ranges::size)) {
    for (const PartialShape& shape : shapes) list.parts.push_back(tensor_form(list.dtype, shape));
    return list;
  }
  shapes.insert(shapes.end(), of_b.begin(), of_b.end());
  shapes = common_shapes(shapes);
  if (can_stack(a) && can_stack(b) && shapes.size() == 1) {
    shapes[0].insert(shapes[0].begin(), std::nullopt);
    return {
        .kind = Kind::stacked, .dtype = list.dtype, .parts = {tensor_form(list.dtype, shapes[0])}};
  }
  list.kind = Kind::packed;
  list.parts = {tensor_form(list.dtype, {std::nullopt}), tensor_form(DType::i64, PartialShape(2))};
  for (const PartialShape& shape : shapes)
    list.parts.push_back({.kind = Kind::item_shape, .shape = shape});
  return list;
}

extern const ListRules kListRules;

std::optional<Form> join_structures(const Form& a, const Form& b) {
  const auto optional = [](const Form& form) {
    if (form.kind == Kind::optional) return form;
    return Form{.kind = Kind::optional, .parts = {tensor_form(DType::boolean, {}), form}};
  };
  const auto is_sequence = [](const Form& form) {
    return form.kind >= Kind::separate && form.kind <= Kind::packed;
  };
  if (is_sequence(a) && is_sequence(b)) return join_sequences(a, b);
  if (a.kind == b.kind) return std::nullopt;
  if (a.kind == Kind::optional || b.kind == Kind::optional)
    return join(optional(a), optional(b), kListRules);
  fail_invalid("a value is a tensor on one path, and a sequence on another");
}

Datum conformed(Graph& graph, Datum datum, const Form& form) {
  if (form.kind == Kind::optional) {
    if (datum.kind != Kind::optional)
      datum = {Kind::optional, {scalar(graph, DType::boolean, 1), datum}};
    datum.parts[1] = conformed(graph, datum.parts[1], form.parts[1]);
  }
  if (form.kind != Kind::stacked && form.kind != Kind::packed) return datum;
  List list = list_of(graph, datum);
  list.dtype = form.dtype;
  if (form.kind == Kind::stacked)
    return {Kind::stacked, {length(list) == 0 ? Value() : to_rows(list)}};
  const List::Ragged ragged = to_ragged(list, std::ssize(*form.parts.back().shape));
  return {Kind::packed, {ragged.elements, ragged.layout}};
}

const ListRules kListRules = {join_structures, conformed};

}  // namespace

Structures branch_structures(Value condition, const std::function<Structures()>& if_true,
                             const std::function<Structures()>& if_false) {
  const auto first = [&] { return data_of(if_true()); };
  const auto second = [&] { return data_of(if_false()); };
  return structures_of(condition.graph(), branch_on_data(condition, kListRules, first, second));
}

Structures loop_structures(Value condition, const std::optional<Integer>& limit,
                           const Structures& initial, bool has_rows, const StructureTrip& trip) {
  Graph& graph = condition.graph();
  CarriedData carried(graph, kListRules);
  for (const Datum& datum : data_of(initial)) carried.add(datum, /*changes=*/true);
  const auto flat_trip = [&](Value number, const Values& states) {
    const Structures results = trip(number, structures_of(graph, carried.in_trip(states)));
    if (results.size() <= initial.size()) {
      fail_invalid("its body has too few outputs for {} carried values", initial.size());
    }
    Values tensors = carried.for_next_trip(data_of(std::span(results).subspan(1, initial.size())));
    tensors.insert(tensors.begin(), results.front().tensor("the next condition"));
    for (const Structure& row : std::span(results).subspan(1 + initial.size()))
      tensors.push_back(row.tensor("a stacked output"));
    return tensors;
  };
  return structures_of(graph, carried.build([&] {
    return conditional_loop(condition, limit, carried.initial(), has_rows, flat_trip);
  }));
}

}  // namespace brz::onnx
