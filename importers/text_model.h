// Models written in the text form of the graph IR.
#pragma once

#include <memory>

#include "importers/file_bytes.h"
#include "importers/model.h"

namespace brz {

std::unique_ptr<Model> open_text_model(FileBytes file);

}  // namespace brz
