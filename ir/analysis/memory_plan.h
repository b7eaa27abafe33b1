// Lets values share memory where their lives do not overlap, on any device: in slots while their
// sizes are symbolic, and more tightly once they are known.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// Memory that is reserved in one piece, as soon as the symbols in its sizes have their values.
struct Arena {
  /// For each slot, the byte counts of the values that take turns in it.
  std::vector<Shape> slots;
};

struct MemoryPlan {
  struct Place {
    int64_t arena;
    size_t slot;
  };

  /// By position in the region: an arena is reserved just before the node there runs.
  std::map<int64_t, Arena> arenas;
  std::unordered_map<Value, Place> places;
};

/// For each carried value of a loop, the chain of updates that make its next value and can all work
/// in its memory. The chain is empty if anything but such updates makes that value.
std::vector<Values> find_updates_in_place(const Region& body);

/// Places the results of the region's `fusion` and `sizes` nodes, but for those in `elsewhere`.
MemoryPlan plan_memory(const Region& region, const std::unordered_set<Value>& elsewhere);

struct Lifetime {
  int64_t bytes;
  int first;
  int last;  // inclusive
};

struct PackedBuffers {
  Ints offsets;  // sums of the buffers' sizes, and so as aligned as those
  int64_t bytes = 0;
};

/// Lays buffers of known sizes out in one block.
PackedBuffers pack_buffers(std::span<const Lifetime> buffers);

}  // namespace brz
