// Recognizes the files of TensorFlow and Keras that are no binary GraphDef.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace brz {

/// What the file is, and the line of Python that converts it, to follow "FILE is ". `path` is
/// absent for a model in memory.
std::optional<std::string> describe_tensorflow_file(std::string_view bytes,
                                                    const std::optional<std::string>& path);

/// Likewise for a folder, or for a checkpoint's prefix, which names no file.
std::optional<std::string> describe_tensorflow_path(const std::string& path);

}  // namespace brz
