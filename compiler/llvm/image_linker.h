#pragma once

#include <span>
#include <string>

#include "runtime/executable.h"

namespace brz {

/// Links an object file into a flat image whose entry is the function `name`. Throws if the object
/// imports a symbol, has writable data, or depends on its address.
HostImage link_image(std::span<const char> object, const std::string& name);

}  // namespace brz
