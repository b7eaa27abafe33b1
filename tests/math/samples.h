// Arguments for the elementary functions.
#pragma once

#include <vector>

#include "tests/math/functions.h"

namespace brz::testing {

template <class T>
struct Samples {
  std::vector<T> x;
  std::vector<T> y;
};

/// Special values, edges and their neighbours (in all pairs, for two arguments), and then `count`
/// seeded random arguments.
template <class T>
Samples<T> samples_for(const MathFunction& function, int count);

}  // namespace brz::testing
