// Writing a file whole or not at all.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace brz {

/// Files that were being written when their process ended have this extension.
inline constexpr std::string_view kPartialExtension = ".braze-partial";

/// Replaces the file with these pieces in a row, or throws and leaves it as it was. A pipe or a
/// device is written in place. Any number of threads and processes may write one path at once.
void write_file(const std::string& path, std::span<const std::string_view> pieces,
                bool is_private = false);

}  // namespace brz
