// The ways of computing one fusion on a GPU, among which the real sizes choose at each run.
#pragma once

#include <functional>
#include <vector>

#include "compiler/kernel/frame.h"

namespace brz::gpu {

/// A kernel with its launch. Equal kernels are compiled once, however many steps have them.
struct Step {
  Kernel kernel;
  bool only_copies = false;  // see DeviceLaunch
};

struct Variant {
  std::vector<Step> steps;
  Size scratch_bytes;
  Shape conditions;
};

inline Variant one_launch(Kernel kernel, Size scratch_bytes = 0) {
  Variant variant{.scratch_bytes = std::move(scratch_bytes)};
  variant.steps.push_back({std::move(kernel)});
  return variant;
}

class Variants {
 public:
  /// Adds a variant for the sizes at which no condition is negative, and no earlier variant is
  /// chosen. `write` is called only if there may be such sizes.
  void add(Shape conditions, const std::function<Variant()>& write);
  /// Adds each of `more`, under these conditions as well as its own.
  void add_all(const Shape& conditions, const std::function<Variants()>& more);

  std::vector<Variant>& list() { return list_; }

 private:
  bool may_be_chosen(const Shape& conditions) const;

  std::vector<Variant> list_;
};

}  // namespace brz::gpu
