// xxHash, which detects accidents and is no defence against an attacker.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace brz {

using Digest = std::array<uint64_t, 2>;

/// XXH3 in 128 bits.
Digest digest_of(std::string_view bytes);

/// Of the pieces in a row: XXH3 in 64 bits of the XXH3s of each MiB, so that threads can share it.
uint64_t checksum_of(std::span<const std::string_view> pieces, uint64_t seed);

}  // namespace brz
