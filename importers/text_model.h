// Models written in the text form of the graph IR.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "importers/file_bytes.h"
#include "importers/model.h"

namespace brz {

/// `path` is absent for a model in memory.
std::unique_ptr<Model> open_text_model(FileBytes file, const std::optional<std::string>& path,
                                       const OpenFile& open_file);

}  // namespace brz
