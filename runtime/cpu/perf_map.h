#pragma once

#include <span>

#include "runtime/executable.h"

namespace brz {

/// Where `BRAZE_PERF_MAP` is 1, adds the images to the file in which `perf` looks for the names of
/// a process's generated code. `functions` has the entry of each, or null.
void add_to_perf_map(std::span<const HostImage* const> images, std::span<void* const> functions);

}  // namespace brz
