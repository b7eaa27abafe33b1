#include "compiler/cpu/loops.h"

#include <algorithm>

namespace brz {
namespace {

/// In cycles: enough that finding an item's place in the loops costs next to nothing.
constexpr int64_t kItemCost = 2'000;

}  // namespace

kir::Values emit_trips(Site& site, const Loop& loop, kir::Value begin, kir::Value end,
                       const kir::Values& initial, const LoopBody& body) {
  kir::Builder& builder = site.builder();
  const auto step = [&](kir::Value position, const kir::Values& carried, bool masked) {
    Site inner = Site::inside(site);
    enter_trip(inner, loop, position, masked);
    return body(inner, carried);
  };
  if (loop.is_unrolled) {
    kir::Values carried = initial;
    for (int64_t trip = builder.known(begin).value(); trip < builder.known(end).value(); ++trip)
      carried = step(builder.index(trip), carried, false);
    return carried;
  }
  const auto run = [&](kir::Value stop, bool masked) {
    return builder.for_loop(begin, stop, 1, initial,
                            [&](kir::Value position, const kir::Values& carried) {
                              return step(position, carried, masked);
                            });
  };
  if (mod(loop.extent(), loop.lanes) == 0) return run(end, false);
  if (loop.masks_every_vector || provably_lt(loop.extent(), loop.lanes)) return run(end, true);
  const kir::Value whole = site.value(floor_div(loop.extent(), loop.lanes));
  kir::Values values = run(min(end, whole), false);
  return builder.branch((begin <= whole) & (whole < end), [&] { return step(whole, values, true); },
                        [&] { return values; });
}

kir::Values emit_loops(Site& site, std::span<const Loop> loops, const kir::Values& initial,
                       const LoopBody& body) {
  if (loops.empty()) return body(site, initial);
  return emit_trips(site, loops.front(), site.builder().index(0), site.value(loops.front().trips()),
                    initial, [&](Site& inner, const kir::Values& carried) {
                      return emit_loops(inner, loops.subspan(1), carried, body);
                    });
}

void for_each_item(const Site& site, const Shape& counts,
                   const std::function<void(Site&, const Index&)>& body) {
  KernelFrame& frame = site.frame();
  site.builder().for_each(frame.first_item(), frame.end_item(), [&](kir::Value item) {
    Site inner = Site::inside(site);
    body(inner, delinearize(inner.bind_fresh(element_count(counts), item), counts));
  });
}

Kernel emit_work_items(Site& site, std::span<const Loop> loops, const Size& body_cost,
                       const std::function<void(Site&)>& body) {
  KernelFrame& frame = site.frame();
  const LoopBody innermost = [&](Site& inner, const kir::Values&) {
    body(inner);
    return kir::Values();
  };
  if (loops.empty()) {
    body(site);
    return frame.finish(1, body_cost);
  }

  // An item is one trip of each loop before `split`, a chunk of that one, and all of the others.
  size_t split = loops.size() - 1;
  Size trip_cost = body_cost;
  while (split > 0 && loops[split].trips().is_constant() &&
         estimate(trip_cost * loops[split].trips()) <= kItemCost) {
    trip_cost *= loops[split--].trips();
  }
  const int64_t chunk = std::max<int64_t>(kItemCost / std::max<int64_t>(estimate(trip_cost), 1), 1);
  Shape counts;
  for (const Loop& loop : loops.first(split + 1)) counts.push_back(loop.trips());
  const Size trips = counts.back();
  counts.back() = ceil_div(trips, chunk);

  const std::function<void(Site&, const Index&, size_t)> enter = [&](Site& outer,
                                                                     const Index& place,
                                                                     size_t level) {
    if (level == split) {
      const Size first = place[level] * chunk;
      emit_trips(outer, loops[level], outer.value(first), outer.value(min(first + chunk, trips)),
                 {}, [&](Site& inner, const kir::Values&) {
                   return emit_loops(inner, loops.subspan(level + 1), {}, innermost);
                 });
      return;
    }
    const Loop& loop = loops[level];
    Site inner = Site::inside(outer);
    enter_trip(inner, loop, outer.value(place[level]), mod(loop.extent(), loop.lanes) != 0);
    enter(inner, place, level + 1);
  };
  for_each_item(site, counts, [&](Site& at, const Index& place) { enter(at, place, 0); });
  return frame.finish(element_count(counts), trip_cost * min(trips, chunk));
}

Kernel emit_trips_as_items(Site& site, const std::vector<Loop>& loops, const Size& body_cost,
                           const std::function<void(Site&)>& body) {
  const Shape counts = trips_of(loops);
  for_each_item(site, counts, [&](Site& inner, const Index& place) {
    for (size_t i = 0; i < loops.size(); ++i) inner.bind(loops[i].variable, inner.value(place[i]));
    body(inner);
  });
  return site.frame().finish(element_count(counts), body_cost);
}

}  // namespace brz
