#include "importers/forms.h"

#include <algorithm>

#include "importers/formulas.h"

namespace brz {
namespace {

using Kind = Form::Kind;

bool is_empty_list(const Form& form) { return form.kind == Kind::separate && form.shapes.empty(); }

bool have_same_ranks(const Form& a, const Form& b) {
  const auto rank = [](const PartialShape& shape) { return shape.size(); };
  return std::ranges::equal(a.shapes, b.shapes, {}, rank, rank);
}

bool can_stack(const Form& form) {
  if (form.kind != Kind::separate) return form.kind == Kind::stacked;
  if (form.shapes.size() <= 1) return true;
  const std::vector<PartialShape> common = common_shapes(form.shapes);
  return common.size() == 1 &&
         std::ranges::all_of(common.front(), [](const auto& size) { return size.has_value(); });
}

Form join_contents(const Form& a, const Form& b) {
  if (a.kind == Kind::nothing) return b;
  if (b.kind == Kind::nothing) return a;
  if ((a.kind == Kind::tensor) != (b.kind == Kind::tensor)) {
    fail_invalid("a value is a tensor on one path, and a sequence on another");
  }
  // Where tensors differ, `branch` and `loop` loosen their sizes or explain.
  if (a.kind == Kind::tensor) return a;
  if (a.dtype != b.dtype && !is_empty_list(a) && !is_empty_list(b)) {
    fail_invalid("a sequence holds {} on one path, and {} on another", a.dtype, b.dtype);
  }
  if (a.kind == Kind::separate && b.kind == Kind::separate && have_same_ranks(a, b)) return a;
  std::vector<PartialShape> shapes = a.shapes;
  shapes.insert(shapes.end(), b.shapes.begin(), b.shapes.end());
  shapes = common_shapes(shapes);
  const bool stacks = can_stack(a) && can_stack(b) && shapes.size() == 1;
  return {.kind = stacks ? Kind::stacked : Kind::ragged,
          .dtype = is_empty_list(a) ? b.dtype : a.dtype,
          .shapes = std::move(shapes)};
}

/// A tensor that nothing will read. It agrees with the known sizes, so that they stay known.
Value filler(Graph& graph, DType dtype, Shape front, const PartialShape& shape) {
  for (const std::optional<Size>& size : shape) front.push_back(size.value_or(0));
  return full(graph, {dtype, std::move(front)}, 0);
}

void flatten_list(const List& list, const Form& form, Values& tensors) {
  if (form.kind == Kind::separate) {
    const Values& items = std::get<List::Separate>(list.storage).tensors;
    tensors.insert(tensors.end(), items.begin(), items.end());
  } else if (form.kind == Kind::stacked) {
    tensors.push_back(length(list) == 0 ? filler(*list.graph, form.dtype, {0}, form.shapes.front())
                                        : to_rows(list));
  } else {
    const List::Ragged ragged =
        to_ragged({list.graph, form.dtype, list.storage}, std::ssize(form.shapes.back()));
    tensors.insert(tensors.end(), {ragged.elements, ragged.layout});
  }
}

}  // namespace

Form form_of(const Structure& structure) {
  Form form{.is_optional = static_cast<bool>(structure.present)};
  if (const Value* tensor = structure.if_tensor()) {
    form.kind = Kind::tensor;
    form.dtype = tensor->dtype();
    form.shapes.emplace_back(tensor->shape().begin(), tensor->shape().end());
  } else if (const List* list = structure.if_list()) {
    form.kind = list->as<List::Stacked>() != nullptr ? Kind::stacked : Kind::ragged;
    if (list->as<List::Separate>() != nullptr) form.kind = Kind::separate;
    form.dtype = list->dtype;
    form.shapes = item_shapes(*list);
  }
  return form;
}

Form join(const Form& a, const Form& b) {
  Form form = join_contents(a, b);
  form.is_optional = a.is_optional || b.is_optional;
  return form;
}

bool are_interchangeable(const Form& a, const Form& b) {
  // Only a ragged list keeps what is known of its sizes apart from its tensors' types.
  return a.kind == b.kind && a.is_optional == b.is_optional &&
         (a.kind == Kind::ragged ? a.shapes == b.shapes : have_same_ranks(a, b));
}

void forget_sizes(Form& form, const Region& region) {
  for (const auto* nodes : {&region.parameters, &region.nodes}) {
    for (const auto& node : *nodes) {
      for (const std::string& symbol : node->defines) {
        for (PartialShape& shape : form.shapes) {
          for (std::optional<Size>& size : shape) {
            if (size && uses_symbol(*size, symbol)) size.reset();
          }
        }
      }
    }
  }
}

void flatten(Graph& graph, const Structure& structure, const Form& form, Values& tensors) {
  if (form.is_optional) {
    tensors.push_back(structure.present ? structure.present : scalar(graph, DType::boolean, 1));
  }
  if (const Value* tensor = structure.if_tensor()) {
    tensors.push_back(*tensor);
  } else if (const List* list = structure.if_list()) {
    flatten_list(*list, form, tensors);
  } else if (form.kind == Kind::stacked || form.kind == Kind::ragged) {
    flatten_list(make_list(graph, form.dtype, {}), form, tensors);
  } else {
    for (const PartialShape& shape : form.shapes) {
      tensors.push_back(filler(graph, form.dtype, {}, shape));
    }
  }
}

Structure unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors) {
  const auto next = [&] { return std::exchange(tensors, tensors.subspan(1)).front(); };
  Structure structure;
  if (form.is_optional) structure.present = next();
  if (form.kind == Kind::tensor) structure.contents = next();
  if (form.kind == Kind::stacked)
    structure.contents = List{&graph, form.dtype, List::Stacked{next()}};
  if (form.kind == Kind::ragged) {
    structure.contents = List{&graph, form.dtype, List::Ragged{next(), next(), form.shapes}};
  }
  if (form.kind == Kind::separate) {
    Values items(form.shapes.size());
    std::ranges::generate(items, next);
    structure.contents = make_list(graph, form.dtype, std::move(items));
  }
  return structure;
}

}  // namespace brz
