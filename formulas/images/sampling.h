// Reads a tensor between its elements, at positions that are computed at run time.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace brz {

struct Sampler {
  enum class Filter : uint8_t { linear, nearest, cubic };
  /// What lies outside: zeros, the nearest element, or the tensor mirrored at its outer edges or at
  /// the centers of its outer elements.
  enum class Border : uint8_t { zeros, nearest, mirror_at_edges, mirror_at_centers };

  Filter filter = Filter::linear;
  Border border = Border::zeros;
  Op combine = Op::add;  // of the weighted elements
};

/// Samples `x[planes..., space..., c]`. `planes` are i64 indices, and `positions` has one tensor of
/// x's type for each spatial axis. All broadcast to one shape S, and the result is `[S..., c]`.
/// A scalar `fill` takes the place of the border's zeros.
Value sample(Value x, const Values& planes, const Values& positions, const Sampler& sampler,
             Value fill = {});

/// The gradient of an `x` of this shape, from the gradient of its samples.
Value sample_gradient(const Shape& shape, Value gradient, const Values& planes,
                      const Values& positions, const Sampler& sampler);

/// Where `grid[n, places..., axes]` points on each axis of `space`. It runs from -1 to 1, and lists
/// the innermost axis first. Those ends are the outer pixels' centers if it `aligns_corners`.
Values positions_in_grid(Value grid, const Shape& space, bool aligns_corners);
/// Samples `image[n, c, space...]` there.
Value sample_grid(Value image, Value grid, bool aligns_corners, const Sampler& sampler);

}  // namespace brz
