#pragma once

#include <cstdint>

namespace brz {

/// What the elements of tensors are aligned to, in memory and in files.
inline constexpr int64_t kCacheLine = 64;

}  // namespace brz
