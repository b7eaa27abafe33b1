// Runs a loop nest on a CPU: one loop over the lanes of vectors, and all cut into work items.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/kernel/loop_nest.h"
#include "compiler/target.h"

namespace brz {

/// Picks the loop that is cheapest to vectorize, if any is, and estimates the cost of the body.
void choose_lanes(LoopNest& nest, const LoopRequest& request, const Survey& survey,
                  const Region& region, const HostTarget& target);

/// Runs the trips of `loop` from `begin` to `end`.
kir::Values emit_trips(Site& site, const Loop& loop, kir::Value begin, kir::Value end,
                       const kir::Values& initial, const LoopBody& body);
/// Runs `loops` inside each other, in order, and gives the carried values. With none, `body` runs
/// once.
kir::Values emit_loops(Site& site, std::span<const Loop> loops, const kir::Values& initial,
                       const LoopBody& body);

/// Runs the kernel's range of work items, which are the places in a grid of `counts`.
void for_each_item(const Site& site, const Shape& counts,
                   const std::function<void(Site&, const Index&)>& body);

/// Runs the kernel's range of work items, which are pieces of `loops`, and finishes the kernel.
/// `body_cost` is the cycles of one call of `body`, roughly.
Kernel emit_work_items(Site& site, std::span<const Loop> loops, const Size& body_cost,
                       const std::function<void(Site&)>& body);

/// The same with one item for each call of `body`. The loops have no lanes.
Kernel emit_trips_as_items(Site& site, const std::vector<Loop>& loops, const Size& body_cost,
                           const std::function<void(Site&)>& body);

}  // namespace brz
