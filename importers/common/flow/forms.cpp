#include "importers/common/flow/forms.h"

#include <algorithm>

#include "ir/analysis/contents.h"

namespace brz {
namespace {

using Kind = Datum::Kind;

Form join_tensors(const Form& a, const Form& b) {
  Form form = a;
  // Where the types differ, `branch` and `loop` loosen their sizes or explain.
  form.shape = common_shape(a.shape, b.shape).value_or(*a.shape);
  if (a.fixed != b.fixed) form.fixed = {};
  if (a.contents != b.contents || a.shape != b.shape || a.dtype != b.dtype) form.contents.reset();
  return form;
}

}  // namespace

Locals::Locals(const Region& region) {
  for (const auto* nodes : {&region.parameters, &region.nodes}) {
    for (const auto& node : *nodes) {
      nodes_.insert(node.get());
      symbols_.insert(node->defines.begin(), node->defines.end());
    }
  }
}

bool Locals::has(const Size& size) const {
  std::vector<std::string> symbols;
  collect_symbols(size, symbols);
  return std::ranges::any_of(symbols,
                             [&](const std::string& name) { return symbols_.contains(name); });
}

std::optional<PartialShape> common_shape(const std::optional<PartialShape>& a,
                                         const std::optional<PartialShape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  return common_shapes({*a, *b}).front();
}

Form form_of(const Datum& datum, const Locals& locals, const ListRules& lists) {
  Form form{
      .kind = datum.kind, .dtype = datum.dtype, .shape = datum.shape, .resource = datum.resource};
  const auto is_local = [&](const Size& size) { return locals.has(size); };
  if (const Value tensor = datum.tensor) {
    form.dtype = tensor.dtype();
    form.shape.emplace(tensor.shape().begin(), tensor.shape().end());
    if (!locals.has(tensor)) form.fixed = tensor;
    form.contents = known_contents(tensor);
    if (form.contents && std::ranges::any_of(*form.contents, is_local)) form.contents.reset();
  }
  for (size_t axis = 0; form.shape && axis < form.shape->size(); ++axis) {
    std::optional<Size>& size = (*form.shape)[axis];
    if (size && is_local(*size)) size.reset();
  }
  for (const Datum& part : datum.parts) form.parts.push_back(form_of(part, locals, lists));
  // A list may have to give way to a less definite one.
  return lists.join(form, form).value_or(form);
}

Form join(const Form& a, const Form& b, const ListRules& lists) {
  if (a.kind == Kind::nothing) return b;
  if (b.kind == Kind::nothing) return a;
  if (std::optional<Form> list = lists.join(a, b)) return std::move(*list);
  if (a.kind != b.kind) {
    fail_unsupported("a value is {} on one path, and {} on another", describe(a.kind),
                     describe(b.kind));
  }
  if (a.kind == Kind::tensor) return join_tensors(a, b);
  if (a.resource != b.resource) {
    fail_unsupported("which resource is meant is decided at run time: '{}' or '{}'", a.resource,
                     b.resource);
  }
  Form form{.kind = a.kind, .shape = common_shape(a.shape, b.shape), .resource = a.resource};
  for (size_t i = 0; i < std::max(a.parts.size(), b.parts.size()); ++i) {
    form.parts.push_back(join(i < a.parts.size() ? a.parts[i] : Form(),
                              i < b.parts.size() ? b.parts[i] : Form(), lists));
  }
  return form;
}

bool are_interchangeable(const Form& a, const Form& b) {
  if (a.kind != b.kind) return false;
  // The same contents serve as well as the same value.
  if (a.kind == Kind::tensor) return a.contents == b.contents && (a.contents || a.fixed == b.fixed);
  return a.shape == b.shape && std::ranges::equal(a.parts, b.parts, are_interchangeable);
}

void flatten(Graph& graph, const Datum& datum, const Form& form, Values& tensors) {
  for (size_t i = 0; i < form.parts.size(); ++i)
    flatten(graph, i < datum.parts.size() ? datum.parts[i] : Datum(), form.parts[i], tensors);
  if (form.kind != Kind::tensor || form.fixed || form.contents) return;
  // Nothing will read a missing tensor. It gets the known sizes, so that they stay known.
  tensors.push_back(datum.tensor ? datum.tensor
                                 : full(graph, {form.dtype, definite(*form.shape, 0)}, 0));
}

Datum unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors) {
  if (form.fixed) return form.fixed;
  if (form.contents) return sizes(graph, {form.dtype, definite(*form.shape, 0)}, *form.contents);
  if (form.kind == Kind::tensor) return std::exchange(tensors, tensors.subspan(1)).front();
  Datum datum(form.kind, {});
  datum.dtype = form.dtype;
  datum.shape = form.shape;
  datum.resource = form.resource;
  for (const Form& part : form.parts) datum.parts.push_back(unflatten(graph, part, tensors));
  return datum;
}

}  // namespace brz
