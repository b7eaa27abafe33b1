#include "session/model_files.h"

#include "session/artifact.h"
#include "session/toolchain.h"
#include "support/files/file_copy.h"
#include "support/files/foreign_files.h"

namespace brz {

std::unique_ptr<Model> open_model_file(const std::string& path, const OpenFile& open_file) {
  if (const auto foreign = describe_foreign_path(path)) fail_invalid("'{}' is {}", path, *foreign);
  FileBytes file = open_file(path);
  if (!looks_like_container(file.bytes)) return read_source_model(std::move(file), path, open_file);
  return Artifact::open(file.bytes, std::move(file.owner), fmt::format("'{}'", path));
}

std::unique_ptr<Model> open_model_file(const std::string& path,
                                       const braze::SessionOptions& options) {
  return open_model_file(path, options.map_weights ? map_file : read_file);
}

std::unique_ptr<Model> open_model_bytes(std::string bytes) {
  FileBytes file = own_bytes(std::move(bytes));
  if (!looks_like_container(file.bytes))
    return read_source_model(std::move(file), std::nullopt, {});
  return Artifact::open(file.bytes, std::move(file.owner), "the artifact");
}

std::vector<std::string> files_of_model(const std::string& path) {
  std::vector<std::string> files = {path};
  // A pipe can be read only once.
  if (!is_copyable(path)) return files;
  try {
    FileBytes file = map_file(path);
    if (looks_like_container(file.bytes)) return files;
    read_source_model(std::move(file), path,
                      [&](const std::string& side) { return map_file(files.emplace_back(side)); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whoever loads the model reports it
  }
  return files;
}

}  // namespace brz
