// NumPy saves an array of objects as a pickle. That is its only way to keep strings of bytes that
// end in zeros, and it is how TensorFlow's strings come.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace brz {

/// The array's elements in row-major order, or nothing unless each is a `bytes` or a `str`. It only
/// picks those out, and runs nothing that the pickle names.
std::optional<std::vector<std::string>> pickled_texts(std::string_view pickle);

}  // namespace brz
