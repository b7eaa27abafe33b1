#include "compiler/gpu/teams.h"

#include <algorithm>

#include "compiler/gpu/threads.h"

namespace brz::gpu {

int Teams::per_block() const { return kBlockThreads / size; }

Size Teams::member(const Size& thread) const { return mod(floor_div(thread, stride()), size); }

Size Teams::team(const Size& thread) const {
  return are_interleaved ? mod(thread, stride()) : floor_div(thread, size);
}

kir::Value Teams::join(const Site& site, const Size& thread, kir::Value total,
                       const std::function<kir::Value(kir::Value, kir::Value)>& combine) const {
  const int in_warp = std::clamp(kWarp / stride(), 1, size);
  for (int distance = in_warp / 2; distance > 0; distance /= 2) {
    kir::Values others = scalars_of(total);
    for (kir::Value& other : others)
      other = exchange(other, Exchange::butterfly, distance * stride());
    total = combine(total, vector_of(others));
  }
  const int warps = size / in_warp;
  if (warps == 1) return total;

  kir::Builder& builder = site.builder();
  const kir::Type stored = {storable(total.scalar()), total.lanes()};
  const int64_t bytes = bit_width(stored.scalar) / 8 * stored.lanes;
  const int64_t alignment = std::min(bytes, kVectorBytes);
  const kir::Value memory = builder.shared(bytes * warps * per_block());
  const auto place_of = [&](const Size& warp) {
    return site.address(memory, DType::u8, (warp * per_block() + team(thread)) * bytes);
  };
  builder.when(equal(site.value(mod(member(thread), in_warp)), 0), [&] {
    builder.store(place_of(floor_div(member(thread), in_warp)), convert(total, stored.scalar), {},
                  alignment);
  });
  barrier(builder);
  const auto partial = [&](int warp) {
    return convert(builder.load(stored, place_of(warp), kir::Motion::none, {}, alignment),
                   total.scalar());
  };
  total = partial(0);
  for (int warp = 1; warp < warps; ++warp) total = combine(total, partial(warp));
  return total;
}

}  // namespace brz::gpu
