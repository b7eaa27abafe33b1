// From a memory operand to checked places in the host's memory.
#pragma once

#include "tests/sim/machine/global_races.h"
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
  Order order = Order::weak;
};

Access decode_access(Statement& s, std::size_t operand, Space space, Use use, int size);

// Takes the modifiers for ordering, and those for caching, which change nothing here.
Order take_order(Statement& s, Use use);

struct Places {
  std::byte* of_lane[warp_size];  // readable for idle lanes too
  SharedAccess shared;            // the lanes that are in each memory, still to check for races
  GlobalAccess global;
};

// Faults on what is misaligned, out of range, freed, read-only or on another device. Counts the
// request, if the launch is measured.
void locate(const Access& access, Warp& warp, Mask lanes, Places& places);

// The same for an access that is aligned in the same way, but ends after `size` bytes.
void locate_part(const Access& access, u32 size, Warp& warp, Mask lanes, Places& places);

// Faults if reading these places is a race.
void check_read(Warp& warp, const Places& places);

}  // namespace sim
