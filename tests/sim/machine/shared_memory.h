// A block's shared memory, which knows who touched each byte since the last barrier.
#pragma once

#include "tests/sim/machine/kernel.h"

namespace sim {

// One instruction's accesses. Idle lanes repeat the offset of an active one.
struct SharedAccess {
  u32 offsets[warp_size];
  Mask lanes;
  u32 size;  // a power of two, up to 32
  int warp;
};

class SharedMemory {
 public:
  SharedMemory(const Kernel& kernel, u32 dynamic_bytes);

  std::byte* data() { return data_.data(); }
  u64 size() const { return data_.size(); }

  void start_block();
  void pass_barrier();
  void pass_warp_barrier(int warp);

  // These fault on a race, on a gap between variables, and on reading what was never written.
  void check_read(const SharedAccess& access);
  void check_atomic(const SharedAccess& access);
  void write(const SharedAccess& access, const std::byte* values_by_lane);

  // cp.async. Nothing may touch a copy's destination until its thread has waited for its group.
  void start_copy(const SharedAccess& access, const std::byte* values_by_lane);
  void commit_copies(int warp, Mask lanes);
  void await_copies(int warp, Mask lanes, u32 groups_left);

 private:
  struct Range {
    u32 begin = ~u32{0};
    u32 end = 0;
    static Range of(const SharedAccess& access);
    void include(Range other);
  };

  using GroupNumbers = std::array<u32, warp_size>;  // each lane counts its own

  struct Copy {
    SharedAccess access;
    GroupNumbers group;
  };

  struct CopiesOfWarp {
    GroupNumbers open_group = {};
    std::vector<Copy> in_flight;
  };

  void mark_pending_reads();
  void prepare_write(const SharedAccess& access);
  void check_each_read(const SharedAccess& access) const;
  void check_written_byte(u32 offset, int warp, int lane, bool is_same_value) const;

  std::vector<Extent> variables_;
  std::vector<std::byte> data_;
  std::vector<u16> writers_;  // a tag for each byte
  std::vector<u16> readers_;
  Range written_;
  Range read_;
  // Between two barriers few reads are near a write, and the others never need marking.
  std::vector<SharedAccess> pending_reads_;
  std::vector<Range> pending_ranges_;
  std::vector<CopiesOfWarp> copies_;
};

}  // namespace sim
