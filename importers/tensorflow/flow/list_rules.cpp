#include "importers/tensorflow/flow/list_rules.h"

#include "importers/tensorflow/values/columns.h"

namespace brz::tf {
namespace {

using Kind = Datum::Kind;

PartialShape item_shape(const Form& column) {
  if (column.kind == Kind::ragged) return *column.shape;
  const PartialShape& shape = *column.parts.front().shape;
  return {shape.begin() + (column.kind == Kind::dense ? 1 : 0), shape.end()};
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

Form join_plain_columns(const Form& a, const Form& b) {
  const DType dtype = a.parts.front().dtype;
  const std::optional<PartialShape> items = common_shape(item_shape(a), item_shape(b));
  if (!items || dtype != b.parts.front().dtype) {
    fail_unsupported("a list holds tensors of different ranks or element types");
  }
  Form stored = stored_column(dtype, *items);
  if (a.kind != b.kind) return stored;
  Form form{.kind = a.kind, .shape = stored.shape};
  for (size_t i = 0; i < a.parts.size(); ++i)
    form.parts.push_back(join(a.parts[i], b.parts[i], kListRules));
  const Form& item = form.parts.front();
  const bool holds = a.kind == Kind::repeated ? item.contents || item.fixed : a.kind == stored.kind;
  return holds ? form : stored;
}

std::optional<Form> join_columns(const Form& a, const Form& b) {
  if (a.kind == Kind::blank) return with_room_for_blanks(b);
  if (b.kind == Kind::blank) return with_room_for_blanks(a);
  if (is_plain_column(a) && is_plain_column(b)) return join_plain_columns(a, b);
  return std::nullopt;
}

/// `length` is that of the list around the datum, if there is one.
Datum with_columns_of(const Form& form, Graph& graph, Datum datum, Value length) {
  if (is_plain_column(form)) {
    if (datum.kind == form.kind || form.kind == Kind::repeated) return datum;
    const Size count = length ? to_size(length) : 0;
    if (!is_column(datum.kind))
      return blank_column(graph, form.parts.front().dtype, item_shape(form), count);
    return form.kind == Kind::dense ? to_dense(datum, count) : to_ragged(datum, count);
  }
  datum.parts.resize(form.parts.size());
  if (form.kind == Kind::list && datum.parts.front().tensor) length = datum.parts.front().tensor;
  for (size_t i = 0; i < form.parts.size(); ++i)
    datum.parts[i] = with_columns_of(form.parts[i], graph, std::move(datum.parts[i]), length);
  return datum;
}

Datum conformed(Graph& graph, Datum datum, const Form& form) {
  return with_columns_of(form, graph, std::move(datum), {});
}

}  // namespace

const ListRules kListRules = {join_columns, conformed};

}  // namespace brz::tf
