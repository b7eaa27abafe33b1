// The lookup tables of a graph. Their contents are constants to Braze: when a table is first used,
// the graph's initializers are imported apart, and tell what each table holds.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "importers/common/flow/datum.h"
#include "importers/tensorflow/proto.h"

namespace brz::tf {

struct Table {
  std::string name;
  DType key_dtype;
  DType value_dtype;
  bool is_mutable;
};

/// Two vectors, without a repeated key.
struct TableContents {
  Tensor keys;
  Tensor values;
};

class Tables {
 public:
  /// Imports a node of the graph's top level, with these tables, into a graph that is thrown away.
  using ImportApart = std::function<void(const NodeDef& node, Tables& tables)>;

  /// A model in memory has no path.
  Tables(const GraphDef& graph, std::optional<std::filesystem::path> model_path,
         ImportApart import_apart)
      : graph_(graph), model_path_(std::move(model_path)), import_apart_(std::move(import_apart)) {}

  /// Gives its handle. Tables of one name are one table.
  Datum declare(Table table);
  /// Null unless the datum is the handle of one of these tables.
  const Table* find(const Datum& handle) const;

  /// For an initializer. Its keys may repeat, and what `read` throws is kept for `contents`.
  void fill(const Table& table, const std::function<TableContents()>& read);
  const TableContents& contents(const Table& table);

  const std::optional<std::filesystem::path>& model_path() const { return model_path_; }

 private:
  struct Entry {
    Table table;
    std::optional<TableContents> contents;
    std::optional<Error> failure;
  };
  enum class Stage : uint8_t { unread, reading, read };

  void read_initializers();

  const GraphDef& graph_;
  std::optional<std::filesystem::path> model_path_;
  ImportApart import_apart_;
  std::map<std::string, Entry> entries_;
  Stage stage_ = Stage::unread;
  /// Of an initializer that could not be imported, so that its table is not known.
  std::optional<Error> stray_failure_;
};

}  // namespace brz::tf
