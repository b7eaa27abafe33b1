// A graph from PyTorch as a model.
#pragma once

#include <map>

#include "ir/model/model.h"

namespace brz::aten {

/// For a file that `looks_like_program`.
std::unique_ptr<Model> open_model(const FileBytes& file);

/// Why each call that Braze cannot take is refused, by the call's name.
std::map<std::string, std::string> find_refusals(const FileBytes& file);

}  // namespace brz::aten
