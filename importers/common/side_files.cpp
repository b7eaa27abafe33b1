#include "importers/common/side_files.h"

#include "support/error.h"

namespace brz {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace

fs::path side_file(const fs::path& model, std::string_view location, std::string_view role) {
  const fs::path folder = fs::absolute(model).parent_path();
  const fs::path path = folder / location;
  if (location.empty() || location.find('\0') != std::string_view::npos ||
      fs::path(location).is_absolute() ||
      !is_inside(path.lexically_normal(), folder.lexically_normal())) {
    fail_invalid("its {} '{}' lies outside the model's folder", role, location);
  }
  std::error_code error;
  fs::path target = fs::canonical(path, error);
  if (error || !fs::is_regular_file(target, error)) {
    fail_invalid("its {} '{}' is missing\n  put that file beside the model", role, location);
  }
  // A link may also lead into the folder that the model itself really lies in: a download cache
  // links each of a model's files to one store.
  if (!is_inside(target, fs::canonical(folder, error)) &&
      !is_inside(target, fs::canonical(model, error).parent_path())) {
    fail_invalid("its {} '{}' links to '{}', outside the model's folder", role, location,
                 target.string());
  }
  return target;
}

}  // namespace brz
