// Recognizes what people pass by mistake in place of a model.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace brz {

/// What the bytes are and what to do about it, to follow "FILE is ". Nothing for a model, or for
/// bytes of no known kind. `path` is absent for a model in memory.
std::optional<std::string> describe_foreign_file(std::string_view bytes,
                                                 const std::optional<std::string>& path);

/// Likewise for a path that names no file, but a folder or a checkpoint's prefix.
std::optional<std::string> describe_foreign_path(const std::string& path);

}  // namespace brz
