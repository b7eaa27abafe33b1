// Reading and writing files in one piece.
#pragma once

#include <string>
#include <string_view>

namespace brz {

std::string read_whole_file(const std::string& path);

/// Replaces the file, or throws and leaves it as it was. A pipe or a device is written in place.
void write_whole_file(const std::string& path, std::string_view contents);

}  // namespace brz
