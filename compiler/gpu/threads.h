// A GPU's threads in the loop IR.
#pragma once

#include <vector>

#include "compiler/kernel/loop_nest.h"

namespace brz::gpu {

inline constexpr int kWarp = 32;
inline constexpr int kBlockThreads = 256;
/// The widest load, in bytes.
inline constexpr int64_t kVectorBytes = 16;

/// Waits for the whole block, and makes its writes to shared memory visible.
void barrier(kir::Builder& builder);

enum class Exchange : uint8_t { butterfly, up, from_lane };

/// The scalar `x` of another thread of the warp, all of which must take part: the one whose lane
/// differs in the bits of `amount`, is `amount` lower, or is `amount`.
kir::Value exchange(kir::Value x, Exchange kind, int amount);

/// A new loop variable with this value.
Size bound_index(Site& site, const Size& extent, kir::Value value);

/// Enters the trips of `loops` that `flat` counts off in row-major order.
void enter_trips(Site& site, const std::vector<Loop>& loops, kir::Value flat);

/// Spreads the last loop over a vector if every access then takes whole, aligned vectors.
void vectorize_last(std::vector<Loop>& loops, const Survey& survey, const Region& region);

/// Whether more of the accesses run through memory along `a` than along `b`.
bool is_more_contiguous(const Loop& a, const Loop& b, const Survey& survey);

}  // namespace brz::gpu
