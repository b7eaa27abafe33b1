#pragma once

#include <string>

namespace brz {

std::string read_whole_file(const std::string& path);

}  // namespace brz
