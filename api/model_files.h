// Opens a model of any format, artifacts included, which is told by content.
#pragma once

#include <memory>
#include <string>

#include "importers/model.h"

namespace brz {

std::unique_ptr<Model> open_model_file(const std::string& path);
std::unique_ptr<Model> open_model_bytes(std::string bytes);

}  // namespace brz
