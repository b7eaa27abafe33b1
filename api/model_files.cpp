#include "api/model_files.h"

#include "api/artifact.h"
#include "api/toolchain.h"
#include "importers/foreign_files.h"

namespace brz {

std::unique_ptr<Model> open_model_file(const std::string& path) {
  if (const auto foreign = describe_foreign_path(path)) fail_invalid("'{}' is {}", path, *foreign);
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
