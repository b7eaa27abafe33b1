// What an instruction works on: a warp's registers, and through them its block and launch.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "tests/sim/machine/kernel.h"

namespace sim {

class DeviceMemory;
class GlobalRaces;
class Meter;
class SharedMemory;

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dimensions grid;
  Dimensions block;
  u32 dynamic_shared_bytes;
  std::vector<std::byte> parameters;
  int device;
  u32 peers;  // a bit for each device whose memory it may touch
  u64 branch_limit;
  bool finds_global_races;
};

// The predicates that threads brought to a bar.red.
struct Ballot {
  u32 voters = 0;
  u32 ayes = 0;
};

struct Block {
  Launch& launch;
  DeviceMemory& global;
  SharedMemory& shared;
  GlobalRaces* races;  // each is null if it is not wanted
  Meter* meter;
  Ballot open_ballot;
  Ballot closed_ballot;
};

template <class T>
using Cell = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
Cell<T> to_cell(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<Cell<T>>(value);
  } else {
    return std::bit_cast<Cell<T>>(value);
  }
}

inline bool has_lane(Mask lanes, int lane) { return (lanes >> lane & 1) != 0; }

template <class F>
void for_each_lane(Mask lanes, F visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

// A view of a value in each lane.
template <class T>
struct Row {
  explicit Row(const std::byte* place) : cells(reinterpret_cast<const Cell<T>*>(place)) {}

  T operator[](int lane) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(cells[lane]);
    } else {
      return std::bit_cast<T>(cells[lane]);
    }
  }

  const Cell<T>* cells;
};

template <>
struct Row<bool> {
  explicit Row(const std::byte* place) : lanes(*reinterpret_cast<const Mask*>(place)) {}
  bool operator[](int lane) const { return has_lane(lanes, lane); }

  Mask lanes;
};

void blend(u32* row, const u32* values, Mask lanes);
void blend(u64* row, const u64* values, Mask lanes);

struct Warp {
  Block* block;
  int index;
  Mask live;  // lanes that exist and have not exited
  std::byte* registers;
  std::byte* local_memory;  // one lane's after another

  template <class T>
  Row<T> row(Slot slot) const {
    return Row<T>(registers + slot);
  }

  Mask predicate(Slot slot) const { return row<bool>(slot).lanes; }

  void set_predicate(Slot slot, Mask values, Mask lanes) {
    Mask& held = *reinterpret_cast<Mask*>(registers + slot);
    held = (held & ~lanes) | (values & lanes);
  }

  template <class C>
  void set(Slot slot, const C (&values)[warp_size], Mask lanes) {
    if (lanes == all_lanes) {
      std::memcpy(registers + slot, values, sizeof values);
    } else {
      // Passing a copy lets the compiler keep `values` in registers on the other path.
      C copy[warp_size];
      std::memcpy(copy, values, sizeof values);
      blend(reinterpret_cast<C*>(registers + slot), copy, lanes);
    }
  }

  // Calls value_of(lane) for idle lanes too, since a loop without branches vectorizes.
  template <class T, class F>
  void compute(Slot slot, Mask lanes, F value_of) {
    if constexpr (std::is_same_v<T, bool>) {
      Mask values = 0;
      for (int lane = 0; lane < warp_size; ++lane) values |= Mask{value_of(lane)} << lane;
      set_predicate(slot, values, lanes);
    } else {
      Cell<T> values[warp_size];
      for (int lane = 0; lane < warp_size; ++lane) values[lane] = to_cell<T>(value_of(lane));
      set(slot, values, lanes);
    }
  }
};

}  // namespace sim
