#include "support/digest.h"

#include <string>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace brz {

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

uint64_t checksum_of(std::span<const std::string_view> pieces, uint64_t seed) {
  constexpr size_t kBlock = 1U << 20U;
  std::vector<uint64_t> hashes;
  const auto add = [&](std::string_view block) {
    hashes.push_back(XXH3_64bits(block.data(), block.size()));
  };
  std::string partial;
  for (std::string_view piece : pieces) {
    while (!piece.empty()) {
      const std::string_view part = piece.substr(0, kBlock - partial.size());
      piece.remove_prefix(part.size());
      if (part.size() == kBlock) {
        add(part);
      } else if (partial.append(part).size() == kBlock) {
        add(partial);
        partial.clear();
      }
    }
  }
  if (!partial.empty()) add(partial);
  return XXH3_64bits_withSeed(hashes.data(), hashes.size() * sizeof(uint64_t), seed);
}

}  // namespace brz
