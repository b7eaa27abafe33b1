#pragma once

#include <span>

#include "interpreter/kernels/opaque/keys.h"
#include "interpreter/kernels/opaque/row_passes.h"

namespace brz::kernels {

/// Some bits of each key's distance from the smallest key.
template <class Key>
struct Digit {
  using Unsigned = std::make_unsigned_t<Key>;

  Unsigned of(Key key) const {
    const Unsigned distance = static_cast<Unsigned>(key) - static_cast<Unsigned>(smallest);
    return (distance >> shift) & ((Unsigned{1} << bits) - 1);
  }

  Key smallest;
  int shift;
  int bits;
};

/// A stable sort by key, without a branch that depends on the keys. Key is int32_t or int64_t.
template <class Key>
class KeySort {
 public:
  /// It overwrites `entries`. The result lies there, or in memory that the next call uses again.
  std::span<const Ranked<Key>> sort(std::span<Ranked<Key>> entries, RowPasses& passes);

 private:
  using Position = typename Ranked<Key>::Position;

  void sort_by_digit(Digit<Key> digit, std::span<const Ranked<Key>> from, Ranked<Key>* to,
                     RowPasses& passes);

  Scratch<Ranked<Key>> spare_;
  Scratch<Position> counts_;
};

}  // namespace brz::kernels
