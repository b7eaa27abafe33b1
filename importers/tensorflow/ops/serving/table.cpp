// Lookup tables.
#include "formulas/formulas.h"
#include "formulas/lookup.h"
#include "importers/tensorflow/rules.h"
#include "importers/tensorflow/scope.h"
#include "importers/tensorflow/values/folding.h"
#include "importers/tensorflow/values/table_files.h"
#include "ir/string_ops.h"
#include "ir/strings.h"

namespace brz::tf {
namespace {

Data declare_table(const TfNode& node) {
  const std::string_view shared = node.text("shared_name", "");
  const bool has_own_name = shared.empty() && !node.flag("use_node_name_sharing");
  std::string name = has_own_name ? node.scope().full_name(node.name())
                                  : std::string(shared.empty() ? node.name() : shared);
  if (const std::string_view container = node.text("container", ""); !container.empty())
    name = fmt::format("{}/{}", container, name);
  return {node.resources().tables().declare({std::move(name), node.dtype("key_dtype"),
                                             node.dtype("value_dtype"),
                                             node.op().starts_with("Mutable")})};
}

const Table& table_of(const TfNode& node) {
  const Table* table = node.resources().tables().find(node.datum(0));
  if (table == nullptr)
    fail_unsupported("{} is no table that the graph declares", node.input_role(0));
  return *table;
}

const TableContents& contents_of(const TfNode& node) {
  return node.resources().tables().contents(table_of(node));
}

Data fill_from_tensors(const TfNode& node) {
  node.resources().tables().fill(table_of(node), [&]() -> TableContents {
    const std::optional<Tensor> keys = fold_whole(node.input(1));
    const std::optional<Tensor> values = fold_whole(node.input(2));
    if (!keys || !values) fail_unsupported("its contents are only known at run time");
    return {*keys, *values};
  });
  return {};
}

Data fill_from_file(const TfNode& node) {
  Tables& tables = node.resources().tables();
  tables.fill(table_of(node), [&] {
    const std::string_view delimiter = node.text("delimiter", "\t");
    if (delimiter.size() != 1) fail_invalid("the delimiter must be one byte");
    const TableFile file = {node.constant_text(1),       node.integer("key_index"),
                            node.integer("value_index"), delimiter.front(),
                            node.integer("offset", 0),   node.integer("vocab_size", -1)};
    return read_table_file(file, table_of(node), tables.model_path());
  });
  return {};
}

/// `values[positions]`. Of texts, a run makes only those that it picks.
Value pick_constants(const Tensor& values, Value positions) {
  Graph& graph = positions.graph();
  if (values.dtype() != DType::string) return pick(constant(graph, values), 0, positions);
  const auto all = std::make_shared<std::string>();
  Ints splits = {0};
  for (int64_t i = 0; i < values.count(); ++i)
    splits.push_back(std::ssize(*all += text_at(values, i)));
  const Value bytes = constant(graph, Tensor::borrow(DType::u8, {splits.back()}, all->data(), all));
  const Value bounds = constant_vector(graph, DType::i64, splits);
  const Value starts = pick(bounds, 0, positions);
  return string_from_bytes(bytes, starts, pick(bounds, 0, positions + 1) - starts);
}

Value find(const TfNode& node) {
  const auto& [keys, values] = contents_of(node);
  const Value x = node.input(1);
  const Value fallback = broadcast_to(node.input(2), x.shape());
  if (keys.count() == 0) return fallback;
  const Value positions = position_among(keys, x);
  return select(positions < keys.count(),
                pick_constants(values, minimum(positions, keys.count() - 1)), fallback);
}

Value size_of_table(const TfNode& node) {
  return size_value(node.graph(), contents_of(node).keys.count());
}

Values export_table(const TfNode& node) {
  return {constant(node.graph(), contents_of(node).keys),
          constant(node.graph(), contents_of(node).values)};
}

}  // namespace

Rules table_rules() {
  return {
      {"HashTable", declare_table},
      {"HashTableV2", declare_table},
      {"InitializeTable", fill_from_tensors},
      {"InitializeTableFromTextFile", fill_from_file},
      {"InitializeTableFromTextFileV2", fill_from_file},
      {"InitializeTableV2", fill_from_tensors},
      {"LookupTableExportV2", export_table, "keys values"},
      {"LookupTableFind", find},
      {"LookupTableFindV2", find},
      {"LookupTableImportV2", fill_from_tensors},
      {"LookupTableSize", size_of_table},
      {"LookupTableSizeV2", size_of_table},
      {"MutableHashTableV2", declare_table},
  };
}

}  // namespace brz::tf
