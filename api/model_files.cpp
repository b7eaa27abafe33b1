#include "api/model_files.h"

#include <filesystem>

#include "api/artifact.h"
#include "api/toolchain.h"
#include "importers/foreign_files.h"

namespace brz {

std::unique_ptr<Model> open_model_file(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    fail_invalid("'{}' is {}", path, describe_folder(path));
  }
  FileBytes file = map_file(path);
  if (!looks_like_container(file.bytes)) return read_source_model(std::move(file), path);
  return Artifact::open(file.bytes, std::move(file.owner), fmt::format("'{}'", path));
}

std::unique_ptr<Model> open_model_bytes(std::string bytes) {
  FileBytes file = own_bytes(std::move(bytes));
  if (!looks_like_container(file.bytes)) return read_source_model(std::move(file), std::nullopt);
  return Artifact::open(file.bytes, std::move(file.owner), "the artifact");
}

}  // namespace brz
