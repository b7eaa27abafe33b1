#pragma once

#include <string_view>

#include "braze/export.h"

namespace braze {

/// The library's version, as `MAJOR.MINOR.PATCH`.
BRAZE_API std::string_view version();

}  // namespace braze
