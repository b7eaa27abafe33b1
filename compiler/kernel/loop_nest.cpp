#include "compiler/kernel/loop_nest.h"

#include <algorithm>

namespace brz {
namespace {

bool uses(const Size& size, const Size& variable) {
  return uses_symbol(size, *variable.as_symbol());
}

class Merger {
 public:
  Merger(const LoopRequest& request, Survey& survey) : request_(request), survey_(survey) {}

  LoopNest run() {
    for (const Size& variable : request_.outer) append(nest_.outer, variable);
    for (const Size& variable : request_.row) append(nest_.row, variable);
    return std::move(nest_);
  }

 private:
  void append(std::vector<Loop>& loops, const Size& variable) {
    if (variable.is_constant()) return;
    if (!loops.empty() && !request_.is_sequential(variable) &&
        !request_.is_sequential(loops.back().variable)) {
      if (const std::optional<Size> both = merged(loops.back().variable, variable)) {
        loops.back().variable = *both;
        return;
      }
    }
    loops.push_back({variable});
  }

  /// One variable in place of two, if that makes no position harder to compute.
  std::optional<Size> merged(const Size& outer, const Size& inner) {
    Size both =
        Size::index(*outer.as_symbol() + *inner.as_symbol(), extent_of(outer) * extent_of(inner));
    const Size high = floor_div(both, extent_of(inner));
    const Size low = mod(both, extent_of(inner));
    const auto rewrite = [&](Size& size) {
      size = substitute(size, [&](const std::string& name) -> std::optional<Size> {
        if (name == *outer.as_symbol()) return high;
        return name == *inner.as_symbol() ? std::optional(low) : std::nullopt;
      });
    };
    const auto stays_linear = [&](Size& size) {
      if (!uses(size, outer) && !uses(size, inner)) return true;
      rewrite(size);
      return linear_coefficient(size, *both.as_symbol()).has_value();
    };
    std::vector<Survey::Access> accesses = survey_.accesses;
    Shape coordinates = survey_.coordinates;
    if (!std::ranges::all_of(accesses, stays_linear, &Survey::Access::position) ||
        !std::ranges::all_of(coordinates, stays_linear)) {
      return std::nullopt;
    }
    survey_.accesses = std::move(accesses);
    survey_.coordinates = std::move(coordinates);
    for (auto& [variable, meaning] : nest_.definitions) rewrite(meaning);
    nest_.definitions.insert(nest_.definitions.end(), {{outer, high}, {inner, low}});
    return both;
  }

  const LoopRequest& request_;
  Survey& survey_;
  LoopNest nest_;
};

}  // namespace

void LoopNest::define_variables(Site& site) const {
  for (const auto& [variable, meaning] : definitions) site.define(variable, meaning);
}

bool LoopRequest::is_sequential(const Size& variable) const {
  return std::ranges::count(sequential, variable) != 0;
}

LoopNest merge_loops(const LoopRequest& request, Survey& survey) {
  return Merger(request, survey).run();
}

std::optional<Size> lane_stride(const Size& position, const Loop& loop, int lanes) {
  const std::string& name = *loop.variable.as_symbol();
  const Size lane = Size::index(name + "lane", lanes);
  const Size trip = Size::index(name + "trip", ceil_div(loop.extent(), lanes));
  return linear_coefficient(substitute(position, name, trip * lanes + lane), *lane.as_symbol());
}

Shape trips_of(const std::vector<Loop>& loops) {
  Shape trips;
  for (const Loop& loop : loops) trips.push_back(loop.trips());
  return trips;
}

void enter_trip(Site& site, const Loop& loop, kir::Value trip, bool masked) {
  if (loop.lanes == 1) {
    site.bind(loop.variable, trip);
    return;
  }
  const Size number = site.bind_fresh(loop.trips(), trip);
  const Size first = number * loop.lanes;
  site.spread(loop.variable, first, loop.lanes,
              masked ? site.value(loop.extent() - first) : kir::Value());
}

}  // namespace brz
