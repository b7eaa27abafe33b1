#include "tests/sim/machine/meter.h"

#include <algorithm>

#include "tests/sim/machine/warp.h"

namespace sim {
namespace {

constexpr u32 sector_bytes = 32;
constexpr u32 banks = 32;
constexpr u32 bank_bytes = 4;

// A bank delivers one word in each wavefront, to all the lanes that want that word.
int wavefronts_for(const SharedAccess& access, Mask lanes) {
  // Wide accesses are aligned, so two that share their first bank share all their banks.
  u32 words[banks][warp_size];
  u8 counts[banks] = {};
  u8 most = 0;
  for_each_lane(lanes, [&](int lane) {
    const u32 word = access.offsets[lane] / bank_bytes;
    u32* const wanted = words[word % banks];
    u8& count = counts[word % banks];
    if (std::find(wanted, wanted + count, word) == wanted + count) wanted[count++] = word;
    most = std::max(most, count);
  });
  return most;
}

bool is_read_in_pairs(const SharedAccess& access, int distance) {
  for (int lane = 0; lane < warp_size; ++lane) {
    if (access.offsets[lane] != access.offsets[lane ^ distance]) return false;
  }
  return true;
}

}  // namespace

void Meter::count_instruction(const Instruction& instruction, int warp, Mask lanes) {
  if (instruction.work == Work::continued) return;
  ++record_.warp_instructions;
  record_.fma_instructions += instruction.work == Work::fma ? 1 : 0;
  record_.mma_instructions += instruction.work == Work::mma ? 1 : 0;
  std::array<u32, warp_size>& counts = warps_[warp].instructions;
  for (int lane = 0; lane < warp_size; ++lane) counts[lane] += lanes >> lane & 1;
}

void Meter::count_request(const GlobalAccess& access) {
  u64 sectors[warp_size];
  u64* end = sectors;
  for_each_lane(access.lanes, [&](int lane) {
    const u64 sector = access.addresses[lane] / sector_bytes;
    if (end == sectors || end[-1] != sector) *end++ = sector;
  });
  if (!std::is_sorted(sectors, end)) {
    std::sort(sectors, end);
    end = std::unique(sectors, end);
  }
  record_.global_bytes += (end - sectors) * sector_bytes;
  for (const u64* sector = sectors; sector != end;) {
    const u64 page = *sector / sectors_per_page;
    std::bitset<sectors_per_page>& touched = touched_sectors_[page];
    for (; sector != end && *sector / sectors_per_page == page; ++sector) {
      if (!touched[*sector % sectors_per_page]) record_.distinct_global_bytes += sector_bytes;
      touched[*sector % sectors_per_page] = true;
    }
  }
}

// A warp is served whole for 4 bytes a lane, in halves for 8, and in quarters for 16.
void Meter::count_request(const SharedAccess& access) {
  const int group_size = static_cast<int>(banks * bank_bytes / std::max(access.size, bank_bytes));
  int groups = 0;
  int conflicts = 0;
  for (int first = 0; first < warp_size; first += group_size) {
    const Mask group = access.lanes & all_lanes >> (warp_size - group_size) << first;
    if (group == 0) continue;
    ++groups;
    conflicts += wavefronts_for(access, group) - 1;
  }
  if (is_read_in_pairs(access, 1) || is_read_in_pairs(access, 2)) groups = (groups + 1) / 2;
  record_.bank_conflicts += conflicts;
  record_.shared_wavefronts += groups + conflicts;
}

void Meter::count_repeat(int warp) {
  if (warps_[warp].awaits_load) ++warps_[warp].memory_waits;
  warps_[warp].awaits_load = false;
}

void Meter::end_block() {
  for (WarpCounts& warp : warps_) {
    const s64 longest = std::ranges::max(warp.instructions);
    const s64 waits = warp.memory_waits + (warp.awaits_load ? 1 : 0);
    record_.longest_thread = std::max(record_.longest_thread, longest);
    record_.memory_waits = std::max(record_.memory_waits, waits);
    warp = {};
  }
}

}  // namespace sim
