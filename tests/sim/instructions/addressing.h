// From a memory operand to checked places in the host's memory.
#pragma once

#include "tests/sim/machine/shared_memory.h"
#include "tests/sim/ptx/statement.h"

namespace sim {

enum class Use : u8 { read, write, atomic };

struct Access {
  u64 offset;
  Slot base;
  bool has_wide_base;
  Space space;
  Use use;
  u8 size;
};

Access decode_access(Statement& s, std::size_t operand, Space space, Use use, int size);

// Accepts the modifiers for ordering and caching. With one warp running at a time, none matters.
void accept_memory_hints(Statement& s);

struct Places {
  std::byte* of_lane[warp_size];  // readable for idle lanes too
  SharedAccess shared;            // the lanes that are in shared memory, still to check for races
};

// Faults on what is misaligned, out of range, freed, read-only or on another device.
void locate(const Access& access, Warp& warp, Mask lanes, Places& places);

}  // namespace sim
