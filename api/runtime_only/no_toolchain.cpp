#include "session/toolchain.h"

namespace brz {

std::unique_ptr<Model> read_source_model(FileBytes /*file*/, const std::optional<std::string>& path,
                                         const OpenFile& /*open_file*/) {
  fail_unsupported(
      "{} is not an artifact, and libbraze_rt runs nothing else\n"
      "  make one with `braze compile {} -o model.brz`, or link libbraze",
      path ? fmt::format("'{}'", *path) : "the model data", path.value_or("MODEL"));
}

std::unique_ptr<Toolchain> Toolchain::make(const braze::SessionOptions& /*options*/) {
  return nullptr;
}

}  // namespace brz
