// Bounds on the i32 values of a quantized model.
#pragma once

#include <algorithm>
#include <limits>

#include "ir/graph.h"

namespace brz {

struct IntegerRange {
  int64_t low = std::numeric_limits<int32_t>::min();
  int64_t high = std::numeric_limits<int32_t>::max();

  int64_t magnitude() const { return std::max(-low, high); }
  template <class T>
  bool fits() const {
    return low >= std::numeric_limits<T>::min() && high <= std::numeric_limits<T>::max();
  }
};

/// Of an i32 value that is made of bytes and constants in a few steps.
IntegerRange range_of_integers(Value x);

}  // namespace brz
