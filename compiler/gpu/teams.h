// The threads of a block in teams, each of which reduces one row.
#pragma once

#include <functional>

#include "compiler/kernel/site.h"

namespace brz::gpu {

struct Teams {
  int size = 1;
  /// Whether neighbouring threads are in neighbouring teams, and not in the same one.
  bool are_interleaved = false;

  int per_block() const;
  /// A thread's number in its team, and its team's in the block.
  Size member(const Size& thread) const;
  Size team(const Size& thread) const;

  /// Gives each member the total of all, lane by lane. The whole block must call it.
  kir::Value join(const Site& site, const Size& thread, kir::Value total,
                  const std::function<kir::Value(kir::Value, kir::Value)>& combine) const;

 private:
  int stride() const { return are_interleaved ? per_block() : 1; }
};

/// A bool is kept in memory as a byte.
inline kir::Scalar storable(kir::Scalar scalar) {
  return scalar == kir::Scalar::i1 ? kir::Scalar::i8 : scalar;
}

}  // namespace brz::gpu
