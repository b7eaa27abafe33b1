// A TensorFlow GraphDef as a model.
#pragma once

#include <memory>
#include <string_view>

#include "ir/model/model.h"

namespace brz::tf {

bool looks_like_graph_def(std::string_view bytes);

/// `subject` names the file in errors. A model in memory has no `path`, and so no assets.
std::unique_ptr<Model> open_model(FileBytes file, std::string_view subject,
                                  const std::optional<std::string>& path,
                                  std::shared_ptr<const Host> host = nullptr);

}  // namespace brz::tf
