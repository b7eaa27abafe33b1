// Opens a model of any format, artifacts included, which is told by content.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "braze/session.h"
#include "ir/model/model.h"

namespace brz {

std::unique_ptr<Model> open_model_file(const std::string& path, const OpenFile& open_file);
/// Reads its files whole, or maps them if the options ask for that.
std::unique_ptr<Model> open_model_file(const std::string& path,
                                       const braze::SessionOptions& options);
std::unique_ptr<Model> open_model_bytes(std::string bytes);

/// The model's file and those that it names, as far as it can be read.
std::vector<std::string> files_of_model(const std::string& path);

}  // namespace brz
