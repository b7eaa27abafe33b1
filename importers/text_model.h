// Models written in the text form of the graph IR.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "ir/model/model.h"
#include "support/files/file_bytes.h"

namespace brz {

/// `path` is absent for a model in memory.
std::unique_ptr<Model> open_text_model(FileBytes file, const std::optional<std::string>& path,
                                       const OpenFile& open_file);

}  // namespace brz
