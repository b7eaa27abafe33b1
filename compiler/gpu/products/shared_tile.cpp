#include "compiler/gpu/products/shared_tile.h"

#include <algorithm>

#include "compiler/gpu/threads.h"

namespace brz::gpu {
namespace {

/// The 32 banks hold this many chunks side by side.
constexpr int64_t kChunksInBanks = 8;

/// What the numbers of a line's chunks are XORed with. `period` of them trade places.
Size swizzle_of(const SharedTile& tile, const Size& line, int64_t period) {
  // A tensor core's fragment of 32-bit elements takes two chunks from each of four such lines.
  if (!tile.is_along_depth && tile.width() == 4) return mod(line * 2, period);
  return mod(floor_div(line, kChunksInBanks / period), period);
}

}  // namespace

kir::Value Stage::address(const Site& site, const SharedTile& tile, const Size& across,
                          const Size& depth) const {
  const Size& line = tile.is_along_depth ? across : depth;
  const Size byte = (tile.is_along_depth ? depth : across) * tile.width();
  const int64_t pitch = tile.line_length() * tile.width();
  const int64_t period = std::clamp<int64_t>(pitch / kVectorBytes, 1, kChunksInBanks);
  const Size chunk = floor_div(byte, kVectorBytes);
  const auto as_i32 = [&](const Size& size) { return convert(site.value(size), kir::Scalar::i32); };
  const kir::Value swizzled = as_i32(mod(chunk, period)) ^ as_i32(swizzle_of(tile, line, period));
  const Size rest = tile.start + line * pitch + floor_div(chunk, period) * (period * kVectorBytes) +
                    mod(byte, kVectorBytes);
  // In this order, a loop's addresses share a few registers and differ in their constants.
  const kir::Value own = as_i32(rest - rest.offset()) + (swizzled * kVectorBytes);
  return kir::offset(kir::offset(kir::offset(memory, own, 1), offset, 1), rest.offset(), 1);
}

}  // namespace brz::gpu
