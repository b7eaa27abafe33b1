// Reads a lookup table from a text file that has a line for each entry.
#pragma once

#include "importers/tensorflow/values/tables.h"

namespace brz::tf {

struct TableFile {
  // What a key or a value may be, other than the column with that number.
  static constexpr int64_t kLineNumber = -1;
  static constexpr int64_t kWholeLine = -2;

  std::string location;  // as the graph has it
  int64_t key_column;
  int64_t value_column;
  char delimiter;
  int64_t first_number;
  int64_t line_count;  // negative for all
};

/// A graph names the file by its path where it was made. So it is also sought by its name alone,
/// beside the model and under `assets/` there, and never outside the model's folder.
TableContents read_table_file(const TableFile& file, const Table& table,
                              const std::optional<std::filesystem::path>& model_path);

}  // namespace brz::tf
