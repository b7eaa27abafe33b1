// What a rewrite must know of constant weights before it changes how they round.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace brz {

struct WeightFacts {
  /// Whether someone chose them, as for a box filter or a count, and so expects exact results.
  /// Such weights are short binary fractions, or a few values over and over.
  bool is_hand_made = true;
  double largest = 1;   // magnitude; infinite if one is not finite
  double smallest = 1;  // magnitude other than 0; infinite if there is none
};

/// Of the largest `constant` that `weights`, which must depend on constants alone, is made from.
WeightFacts facts_of(Value weights);

/// Whether such weights are surely finite. It follows views, widening casts and scalings.
bool are_finite(Value weights);

/// bf16 or f16, if `x` is f32 constants that all fit that exactly, or views or concats of such.
std::optional<DType> exact_half_type(Value x);

}  // namespace brz
