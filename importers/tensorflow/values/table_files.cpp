#include "importers/tensorflow/values/table_files.h"

#include <algorithm>

#include "importers/common/side_files.h"
#include "importers/tensorflow/values/folding.h"
#include "ir/builder.h"
#include "ir/string_ops.h"
#include "ir/strings.h"
#include "support/files/file_bytes.h"

namespace brz::tf {
namespace {

namespace fs = std::filesystem;

fs::path find_asset(const fs::path& model, const fs::path& location) {
  const fs::path name = location.filename();
  const bool stays_inside =
      location.is_relative() && !location.lexically_normal().string().starts_with("..");
  for (const fs::path& place : {stays_inside ? location : name, "assets" / name}) {
    std::error_code error;
    if (fs::exists(model.parent_path() / place, error))
      return side_file(model, place.string(), "asset");
  }
  return side_file(model, name.string(), "asset");
}

std::vector<std::string> lines_of(std::string_view text, int64_t count) {
  std::vector<std::string> lines;
  while (!text.empty() && std::ssize(lines) != count) {
    std::string& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    std::erase(line, '\r');
    if (line.empty()) fail_invalid("line {} is empty", lines.size());
  }
  if (std::ssize(lines) < count)
    fail_invalid("it has {} lines, but must have {}", lines.size(), count);
  return lines;
}

Tensor column_of(const std::vector<std::string>& lines, const TableFile& file, int64_t column,
                 DType dtype) {
  std::vector<std::string> texts;
  for (std::string_view line : lines) {
    for (int64_t skipped = 0; skipped < column; ++skipped) {
      const size_t end = line.find(file.delimiter);
      if (end == std::string_view::npos)
        fail_invalid("line {} has no column {}", texts.size() + 1, column);
      line.remove_prefix(end + 1);
    }
    if (column == TableFile::kLineNumber) {
      texts.push_back(std::to_string(checked_add(std::ssize(texts), file.first_number)));
    } else {
      texts.emplace_back(
          column == TableFile::kWholeLine ? line : line.substr(0, line.find(file.delimiter)));
    }
  }
  Tensor tensor = string_tensor({std::ssize(lines)}, std::move(texts));
  if (dtype == DType::string) return tensor;
  Graph graph;
  return *fold_whole(string_cast(constant(graph, tensor), dtype, /*strict=*/true));
}

}  // namespace

TableContents read_table_file(const TableFile& file, const Table& table,
                              const std::optional<fs::path>& model_path) {
  if (!model_path) {
    fail_invalid(
        "its contents are in the file '{}'\n  load the model from its path, with that file beside "
        "it",
        file.location);
  }
  const std::string path = find_asset(*model_path, file.location).string();
  const FileBytes text = map_file(path);
  try {
    const std::vector<std::string> lines = lines_of(text.bytes, file.line_count);
    return {column_of(lines, file, file.key_column, table.key_dtype),
            column_of(lines, file, file.value_column, table.value_dtype)};
  } catch (const Error& error) {
    throw error.within(fmt::format("'{}'", path));
  }
}

}  // namespace brz::tf
