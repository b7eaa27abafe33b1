// TensorFlow's generator and its distributions, which give the numbers of its CPU kernels.
#pragma once

#include <array>

#include "ir/builder.h"

namespace brz::tf {

/// Philox-4x32 with 10 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
/// The members are u64 scalars.
struct Philox {
  Value key;
  std::array<Value, 2> counter;  // the low half first

  /// From two integers.
  static Philox seeded(Value first, Value second);

  /// Any integers of 32 or 64 bits.
  Value bits(const Type& type) const;
  /// Floats from 0 up to but not including 1.
  Value uniform(const Type& type) const;
  Value normal(const Type& type) const;
  /// Normal numbers whose magnitude is below 2.
  Value truncated_normal(const Type& type) const;
};

}  // namespace brz::tf
