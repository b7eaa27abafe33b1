// The loops of a kernel that is not a tiled product, before a target's schedule runs them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/kernel/elements.h"

namespace brz {

struct Loop {
  Size variable;
  int lanes = 1;
  bool masks_every_vector = false;  // and so needs no separate code for the last one
  bool is_unrolled = false;

  Size extent() const { return extent_of(variable); }
  Size trips() const { return ceil_div(extent(), lanes); }
};

struct LoopNest {
  std::vector<Loop> outer;
  std::vector<Loop> row;  // these run inside the outer ones, once for each pass over a row
  /// The variables that merged loops replace.
  std::vector<std::pair<Size, Size>> definitions;
  int64_t body_cost = 1;  // in cycles, roughly
  /// The outer loop along which some loads lie that the vectorized loop leaps through.
  std::optional<size_t> across;

  void define_variables(Site& site) const;
};

struct LoopRequest {
  Index outer;
  Index row;
  /// The variables whose iterations must run one after the other.
  Index sequential;
  int reductions = 0;
  bool may_transpose = false;

  bool is_sequential(const Size& variable) const;
};

/// Merges the loops that all accesses run through as one, and restates the survey in their terms.
LoopNest merge_loops(const LoopRequest& request, Survey& survey);

/// The distance between the positions of neighbouring lanes, if `loop` is spread over that many and
/// the distance is the same throughout.
std::optional<Size> lane_stride(const Size& position, const Loop& loop, int lanes);

Shape trips_of(const std::vector<Loop>& loops);

/// Enters one trip of `loop`, at a site that has no lanes yet.
void enter_trip(Site& site, const Loop& loop, kir::Value trip, bool masked);

using LoopBody = std::function<kir::Values(Site&, const kir::Values&)>;

}  // namespace brz
