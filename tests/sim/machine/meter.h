// Counts what one launch would cost a GPU: instructions, sectors and bank conflicts.
#pragma once

#include <bitset>
#include <unordered_map>

#include "tests/sim/control.h"
#include "tests/sim/machine/global_races.h"
#include "tests/sim/machine/shared_memory.h"

namespace sim {

class Meter {
 public:
  Meter(SimCudaLaunch& record, int warps) : record_(record), warps_(warps) {}

  void count_instruction(const Instruction& instruction, int warp, Mask lanes);
  void count_request(const GlobalAccess& access);
  void count_request(const SharedAccess& access);
  // A warp waits for its loads from global memory, at the latest, when a loop repeats.
  void count_load(int warp) { warps_[warp].awaits_load = true; }
  void count_repeat(int warp);
  void end_block();

 private:
  struct WarpCounts {
    std::array<u32, warp_size> instructions = {};
    s64 memory_waits = 0;
    bool awaits_load = false;
  };

  static constexpr u64 sectors_per_page = 512;

  SimCudaLaunch& record_;
  std::vector<WarpCounts> warps_;
  std::unordered_map<u64, std::bitset<sectors_per_page>> touched_sectors_;
};

}  // namespace sim
