// Recognizes what people pass by mistake in place of a model.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace brz {

/// What the bytes are and what to do about it, to follow "FILE is ". Nothing for an ONNX model, or
/// for bytes of no known kind.
std::optional<std::string> describe_foreign_file(std::string_view bytes);

/// Likewise for a folder.
std::string describe_folder(const std::string& path);

}  // namespace brz
