#include "compiler/gpu/transposing_map.h"

#include <algorithm>

#include "compiler/gpu/teams.h"
#include "compiler/gpu/threads.h"
#include "compiler/kernel/scalar_ops.h"

namespace brz::gpu {
namespace {

/// Tiles pay only if both loops have at least this many trips.
constexpr int64_t kLeastTrips = 8;
constexpr size_t kMostStagedOperands = 4;

bool is_strided(const Survey::Access& access, const Loop& loop) {
  const std::optional<Size> stride = lane_stride(access.position, loop, 2);
  return stride && *stride != 0 && *stride != 1;
}

bool is_contiguous(const Survey::Access& access, const Loop& loop) {
  return lane_stride(access.position, loop, 2) == Size(1);
}

}  // namespace

std::optional<TransposingMap> TransposingMap::find(const LoopNest& nest, const Survey& survey) {
  const std::vector<Loop>& loops = nest.outer;
  const auto is_long = [](const Loop& loop) { return estimate(loop.extent()) >= kLeastTrips; };
  if (!nest.row.empty() || loops.empty() || !is_long(loops.back())) return std::nullopt;
  for (const Survey::Access& access : survey.accesses) {
    if (!is_strided(access, loops.back())) continue;
    for (size_t i = 0; i + 1 < loops.size(); ++i) {
      if (is_long(loops[i]) && is_contiguous(access, loops[i]))
        return TransposingMap(nest, survey, i);
    }
  }
  return std::nullopt;
}

TransposingMap::TransposingMap(const LoopNest& nest, const Survey& survey, size_t across)
    : nest_(nest), survey_(survey), across_(across) {
  std::ranges::copy_if(
      survey.accesses, std::back_inserter(loads_.accesses), [&](const Survey::Access& access) {
        return is_strided(access, nest.outer.back()) && is_contiguous(access, nest.outer[across]);
      });
  lanes_ = vector_lanes(nest.outer[across], loads_);
}

/// Only loads that are made for every element may be made ahead of the rest.
bool TransposingMap::can_stage() const {
  const auto is_plain = [](const Survey::Access& access) {
    return access.memory && !access.is_store && !access.is_picked;
  };
  return survey_.coordinates.empty() && loads_.accesses.size() <= kMostStagedOperands &&
         std::ranges::all_of(loads_.accesses, is_plain);
}

void TransposingMap::visit(const Site& site, const std::vector<Loop>& loops, Index corner,
                           const Size& across, const Size& along,
                           const std::function<void(Site&)>& body) const {
  corner[across_] += across;
  corner.back() += along;
  site.builder().when(site.holds({loops[across_].trips() - 1 - corner[across_],
                                  loops.back().trips() - 1 - corner.back()}),
                      [&] {
                        Site at = Site::inside(site);
                        for (size_t i = 0; i < loops.size(); ++i)
                          enter_trip(at, loops[i], at.value(corner[i]), false);
                        body(at);
                      });
}

Kernel TransposingMap::emit(Site& site, const Size& thread,
                            const std::function<void(Site&)>& body) const {
  KernelFrame& frame = site.frame();
  kir::Builder& builder = site.builder();
  const bool stages = lanes_ < 4 && can_stage();
  std::vector<Loop> loops = nest_.outer;
  loops[across_].lanes = stages ? 1 : lanes_;
  const int height = stages ? kWarp : kWarps;
  Shape counts = trips_of(loops);
  counts[across_] = ceil_div(counts[across_], height);
  counts.back() = ceil_div(counts.back(), kWarp);
  Index corner = grid_index(site, convert(frame.block(), kir::Scalar::i32), counts);
  corner[across_] *= height;
  corner.back() *= kWarp;

  if (!stages) {
    // Each thread loads a vector, and a warp covers `down` vectors by many steps of the last loop.
    const int down = lanes_ > 2 ? 2 : 4;
    const Index own = delinearize(thread, {kWarps / down, down, down, kWarp / down});
    visit(site, loops, corner, own[0] * down + own[2], own[1] * (kWarp / down) + own[3], body);
    return frame.finish_grid(element_count(counts), kBlockThreads);
  }

  // Without vectors, the elements change threads in shared memory.
  constexpr int64_t kPitch = kWarp + 1;
  const auto type_of = [](const Survey::Access& load) {
    return kir::register_scalar(load.memory.dtype());
  };
  const auto width_of = [&](size_t i) {
    return bit_width(storable(type_of(loads_.accesses[i]))) / 8;
  };
  kir::Values tiles;
  for (size_t i = 0; i < loads_.accesses.size(); ++i)
    tiles.push_back(builder.shared(kWarp * kPitch * width_of(i)));
  const auto place = [&](size_t i, const Size& across, const Size& along) {
    return site.address(tiles[i], DType::u8, (along * kPitch + across) * width_of(i));
  };
  const Size lane = mod(thread, kWarp);
  for (int first = 0; first < kWarp; first += kWarps) {
    const Size along = floor_div(thread, kWarp) + first;
    // Clamped and not guarded, so that all of a thread's loads are under way together.
    Site at = Site::inside(site);
    Index trips = corner;
    trips[across_] += lane;
    trips.back() += along;
    for (size_t i = 0; i < loops.size(); ++i)
      enter_trip(at, loops[i], min(at.value(trips[i]), at.value(loops[i].trips() - 1)), false);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const Survey::Access& load = loads_.accesses[i];
      builder.store(place(i, lane, along),
                    convert(Elements(frame.region()).compute(at, load.memory, load.index),
                            storable(type_of(load))));
    }
  }
  barrier(builder);
  builder.for_each(builder.index(0), builder.index(kWarp / kWarps), [&](kir::Value number) {
    const Size across =
        bound_index(site, kWarp / kWarps, number) * kWarps + floor_div(thread, kWarp);
    visit(site, loops, corner, across, lane, [&](Site& at) {
      for (size_t i = 0; i < tiles.size(); ++i) {
        const Survey::Access& load = loads_.accesses[i];
        at.remember(load.memory, load.index,
                    convert(builder.load({storable(type_of(load))}, place(i, across, lane)),
                            type_of(load)));
      }
      body(at);
    });
  });
  return frame.finish_grid(element_count(counts), kBlockThreads);
}

}  // namespace brz::gpu
