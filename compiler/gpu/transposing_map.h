// A map that reads an operand along another loop than the one that it stores along.
#pragma once

#include <functional>
#include <optional>

#include "compiler/kernel/loop_nest.h"

namespace brz::gpu {

/// A block takes a tile of the two loops, so that both its loads and its stores use whole sectors.
class TransposingMap {
 public:
  /// Nothing if the nest is no such map. Keeps references to `nest` and `survey`.
  static std::optional<TransposingMap> find(const LoopNest& nest, const Survey& survey);

  /// The lanes of the vectors in which it loads the transposed operands.
  int lanes() const { return lanes_; }

  /// `body` computes and stores the elements at a site.
  Kernel emit(Site& site, const Size& thread, const std::function<void(Site&)>& body) const;

 private:
  TransposingMap(const LoopNest& nest, const Survey& survey, size_t across);

  bool can_stage() const;
  /// Calls `body` at these trips of the two loops in the tile at `corner`, if they are in range.
  void visit(const Site& site, const std::vector<Loop>& loops, Index corner, const Size& across,
             const Size& along, const std::function<void(Site&)>& body) const;

  const LoopNest& nest_;
  const Survey& survey_;
  size_t across_;  // the loop along which the transposed operands are contiguous
  Survey loads_;   // of those operands
  int lanes_;
};

}  // namespace brz::gpu
