#include "importers/tensorflow/forms.h"

#include <algorithm>

#include "importers/formulas.h"
#include "importers/tensorflow/columns.h"
#include "ir/contents.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

/// Whether it is a column of tensors, and not of the parts of other lists.
bool is_plain_column(const Form& form) {
  return is_column(form.kind) && form.parts.front().kind == Kind::tensor;
}

PartialShape item_shape(const Form& column) {
  if (column.kind == Kind::ragged) return *column.shape;
  const PartialShape& shape = *column.parts.front().shape;
  return {shape.begin() + (column.kind == Kind::dense ? 1 : 0), shape.end()};
}

Form tensor_form(DType dtype, PartialShape shape) {
  return {Kind::tensor, dtype, std::move(shape)};
}

/// Dense if all the sizes of the items are known, and otherwise ragged.
Form stored_column(DType dtype, PartialShape items) {
  if (is_definite(items)) {
    items.insert(items.begin(), std::nullopt);
    return {.kind = Kind::dense,
            .parts = {tensor_form(dtype, std::move(items)),
                      tensor_form(DType::boolean, {std::nullopt})}};
  }
  const Size columns = kFirstSizeColumn + std::ssize(items);
  return {.kind = Kind::ragged,
          .shape = std::move(items),
          .parts = {tensor_form(dtype, {std::nullopt}),
                    tensor_form(DType::i64, {std::nullopt, columns})}};
}

/// Columns in which items can be unwritten, and so zero.
Form with_room_for_blanks(Form form) {
  if (is_plain_column(form)) return stored_column(form.parts.front().dtype, item_shape(form));
  for (Form& part : form.parts) part = with_room_for_blanks(std::move(part));
  return form;
}

std::optional<PartialShape> common_shape(const std::optional<PartialShape>& a,
                                         const std::optional<PartialShape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  return common_shapes({*a, *b}).front();
}

Form join_tensors(const Form& a, const Form& b) {
  Form form = a;
  // Where the types differ, `branch` and `loop` loosen their sizes or explain.
  form.shape = common_shape(a.shape, b.shape).value_or(*a.shape);
  if (a.fixed != b.fixed) form.fixed = {};
  if (a.contents != b.contents || a.shape != b.shape || a.dtype != b.dtype) form.contents.reset();
  return form;
}

Form join_plain_columns(const Form& a, const Form& b) {
  const DType dtype = a.parts.front().dtype;
  const std::optional<PartialShape> items = common_shape(item_shape(a), item_shape(b));
  if (!items || dtype != b.parts.front().dtype) {
    fail_unsupported("a list holds tensors of different ranks or element types");
  }
  Form stored = stored_column(dtype, *items);
  if (a.kind != b.kind) return stored;
  Form form{.kind = a.kind, .shape = stored.shape};
  for (size_t i = 0; i < a.parts.size(); ++i) form.parts.push_back(join(a.parts[i], b.parts[i]));
  const bool holds =
      a.kind == Kind::repeated ? form.parts.front().contents.has_value() : a.kind == stored.kind;
  return holds ? form : stored;
}

class Flattener {
 public:
  Flattener(Graph& graph, Values& tensors) : graph_(graph), tensors_(tensors) {}

  /// `length` is that of the list around it, if there is one.
  void add(const Datum& datum, const Form& form, Value length) {
    if (form.kind == Kind::tensor) {
      if (!form.fixed && !form.contents)
        tensors_.push_back(datum.tensor ? datum.tensor : filler(form));
      return;
    }
    if (is_plain_column(form)) {
      if (form.kind != Kind::repeated) add_parts(converted(datum, form, length), form, length);
      return;
    }
    if (form.kind == Kind::list && !datum.parts.empty() && datum.parts.front().tensor) {
      length = datum.parts.front().tensor;
    }
    add_parts(datum, form, length);
  }

 private:
  void add_parts(const Datum& datum, const Form& form, Value length) {
    for (size_t i = 0; i < form.parts.size(); ++i) {
      add(i < datum.parts.size() ? datum.parts[i] : Datum(), form.parts[i], length);
    }
  }

  /// A tensor that nothing will read. It agrees with the known sizes, so that they stay known.
  Value filler(const Form& form) const {
    return full(graph_, {form.dtype, definite(*form.shape, 0)}, 0);
  }

  Datum converted(const Datum& column, const Form& form, Value length) const {
    if (column.kind == form.kind) return column;
    const Size count = length ? to_size(length) : 0;
    if (!is_column(column.kind)) {
      return blank_column(graph_, form.parts.front().dtype, item_shape(form), count);
    }
    return form.kind == Kind::dense ? to_dense(column, count) : to_ragged(column, count);
  }

  Graph& graph_;
  Values& tensors_;
};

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

void Form::loosen() {
  fixed = {};
  contents.reset();
}

Form form_of(const Datum& datum, const Locals& locals) {
  Form form{.kind = datum.kind, .shape = datum.shape, .resource = datum.resource};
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
  for (const Datum& part : datum.parts) form.parts.push_back(form_of(part, locals));
  // A column may have to give way to a less definite one.
  return is_plain_column(form) ? join_plain_columns(form, form) : form;
}

Form join(const Form& a, const Form& b) {
  if (a.kind == Kind::nothing) return b;
  if (b.kind == Kind::nothing) return a;
  if (a.kind == Kind::blank) return with_room_for_blanks(b);
  if (b.kind == Kind::blank) return with_room_for_blanks(a);
  if (is_plain_column(a) && is_plain_column(b)) return join_plain_columns(a, b);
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
    form.parts.push_back(
        join(i < a.parts.size() ? a.parts[i] : Form(), i < b.parts.size() ? b.parts[i] : Form()));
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
  Flattener(graph, tensors).add(datum, form, {});
}

Datum unflatten(Graph& graph, const Form& form, std::span<const Value>& tensors) {
  if (form.fixed) return form.fixed;
  if (form.contents) return sizes(graph, {form.dtype, definite(*form.shape, 0)}, *form.contents);
  if (form.kind == Kind::tensor) return std::exchange(tensors, tensors.subspan(1)).front();
  Datum datum(form.kind, {});
  datum.shape = form.shape;
  datum.resource = form.resource;
  for (const Form& part : form.parts) datum.parts.push_back(unflatten(graph, part, tensors));
  return datum;
}

}  // namespace brz::tf
