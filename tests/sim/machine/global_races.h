// Finds races in global memory, by remembering who last wrote and who read each byte in a launch.
#pragma once

#include <unordered_map>

#include "tests/sim/machine/kernel.h"

namespace sim {

// From `relaxed` on, accesses are what PTX calls strong: they never race with each other.
enum class Order : u8 { weak, read_only, relaxed, acquire, release, acquire_release };

// One instruction's accesses.
struct GlobalAccess {
  u64 addresses[warp_size];
  Mask lanes;
  u32 size;  // up to 32; the addresses are aligned to the next power of two
  int warp;
  Order order;
};

// Within a block, barriers order accesses. A block passes its accesses on with a fence and then a
// strong write, and a later block takes them over with a strong read and then a fence.
class GlobalRaces {
 public:
  explicit GlobalRaces(int warps);

  void start_block();
  void pass_barrier();
  void pass_warp_barrier(int warp);
  void pass_fence(int warp, Order order);

  // These fault on a race. Lanes that store what the memory holds do not race with other stores.
  void check_read(const GlobalAccess& access);
  void check_write(const GlobalAccess& access, Mask unchanging_lanes);
  void check_atomic(const GlobalAccess& access, bool returns_old_value);

 private:
  // A moment in the launch, plus the thread that acted and whether its access was strong.
  using Stamp = u32;

  // For each warp of a block, the moment up to which its accesses are included.
  using History = std::array<Stamp, 32>;

  struct Publication {
    Stamp block_start;
    History history;
  };

  struct WarpState {
    Stamp last_warp_barrier = 0;
    History fenced = {};        // what a strong write would publish
    bool has_observed = false;  // through a strong read
    bool has_acquired = false;  // through a fence after that
  };

  // A stamp covers as many bytes as the narrowest access to its page did.
  struct Page {
    u64 number;
    int stamp_shift;
    std::vector<Stamp> writers;  // each is empty until it is needed
    std::vector<Stamp> readers;
  };

  void advance_time();
  void release(int warp);
  void acquire(int warp);
  void publish(int warp);
  Stamp stamp_of(const GlobalAccess& access, int lane) const;
  bool is_published(Stamp earlier) const;
  bool is_ordered(Stamp earlier, Stamp later) const;
  Stamp joined(Stamp earlier, Stamp later) const;
  Page& page_of(u64 address, int stamp_shift);
  bool mark_fresh_row(const GlobalAccess& access, bool is_write);
  void mark_reads(const GlobalAccess& access);
  void mark_writes(const GlobalAccess& access, Mask unchanging_lanes, const char* action);
  [[noreturn]] void report(const char* action, const GlobalAccess& access, int lane, Stamp earlier,
                           const char* earlier_action) const;

  Stamp moment_;  // the distance from one moment to the next, which leaves room for every thread
  Stamp now_;
  Stamp block_start_ = 0;
  Stamp last_barrier_ = 0;
  bool has_synchronized_ = false;  // through a fence or a strong read, in this block
  std::vector<WarpState> warps_;
  std::vector<Publication> publications_;  // in the order of their blocks
  std::unordered_map<u64, Page> pages_;
  std::array<Page*, 4096> recent_pages_ = {};
};

}  // namespace sim
