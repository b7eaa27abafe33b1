// Files that a model names, and that must lie beside it.
#pragma once

#include <filesystem>
#include <string_view>

namespace brz {

/// The real path of the file at `location`. Throws if it is missing, or outside the model's folder;
/// `role` is what the message calls it.
std::filesystem::path side_file(const std::filesystem::path& model, std::string_view location,
                                std::string_view role);

}  // namespace brz
