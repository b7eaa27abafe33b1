#pragma once

#include <string_view>

namespace brz {

/// The linker's hash of the library or program that holds this code. Empty if it made none.
std::string_view build_id();

}  // namespace brz
