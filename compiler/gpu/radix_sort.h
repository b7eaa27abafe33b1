// A stable sort of 32-bit keys in scratch memory, which tells where each key came from.
#pragma once

#include <functional>

#include "compiler/gpu/variants.h"
#include "compiler/kernel/site.h"

namespace brz::gpu {

/// Takes a byte of the keys at a time, from the lowest, and only as many as they have. For each,
/// one kernel counts the digits in each block's share of the keys, and another moves the keys.
class RadixSort {
 public:
  /// Computes, as an i32, the key with this number.
  using Key = std::function<kir::Value(Site&, const Size&)>;

  /// The keys are below `limit`.
  RadixSort(const Node& fusion, Size count, Size limit)
      : fusion_(fusion), count_(std::move(count)), limit_(std::move(limit)) {}

  /// It can sort if none of these is negative.
  Shape conditions() const;
  Size scratch_bytes() const;
  void add_steps(const Key& key, std::vector<Step>& steps) const;

  /// For later kernels: the sorted keys, and the position that each had before. Both are arrays of
  /// i32, with room for a whole multiple of kPadding.
  struct Arrays {
    kir::Value keys;
    kir::Value origins;
  };
  Arrays sorted(KernelFrame& frame) const;
  static constexpr int64_t kPadding = 64;

 private:
  class Pass;

  Size array_bytes() const { return round_up(count_, kPadding) * sizeof(int32_t); }
  Size needs_pass(int pass) const;
  Arrays arrays_at(kir::Value start, KernelFrame& frame) const;

  const Node& fusion_;
  Size count_;
  Size limit_;
};

}  // namespace brz::gpu
