#include "tests/sim/machine/global_races.h"

#include <algorithm>

#include "tests/sim/error.h"
#include "tests/sim/machine/warp.h"

namespace sim {
namespace {

constexpr u64 page_bytes = 4096;

// The bits of a stamp, from the top: the moment, the warp, whether it is strong, and the lane.
constexpr int warp_shift = 7;
constexpr u32 strong_bit = 64;
constexpr u32 lane_bits = 63;
constexpr u32 several_lanes = 32;
constexpr u32 several_warps = 33;

// These two lie before the first moment.
constexpr u32 nobody = 0;
constexpr u32 read_only_cache = 1;

bool is_strong(Order order) { return order >= Order::relaxed; }
bool acquires(Order order) { return order == Order::acquire || order == Order::acquire_release; }
bool releases(Order order) { return order == Order::release || order == Order::acquire_release; }

void include(std::array<u32, 32>& history, const std::array<u32, 32>& more) {
  for (std::size_t i = 0; i < history.size(); ++i) history[i] = std::max(history[i], more[i]);
}

void subdivide(std::vector<u32>& stamps, int halvings) {
  std::vector<u32> finer(stamps.size() << halvings);
  for (std::size_t i = 0; i < finer.size(); ++i) finer[i] = stamps[i >> halvings];
  stamps = std::move(finer);
}

bool is_untouched_row(const std::vector<u32>& stamps, u64 first) {
  if (stamps.empty()) return true;
  u32 any = 0;
  for (int lane = 0; lane < warp_size; ++lane) any |= stamps[first + lane];
  return any == nobody;
}

}  // namespace

GlobalRaces::GlobalRaces(int warps)
    : moment_(std::bit_ceil(static_cast<u32>(warps)) << warp_shift), now_(moment_), warps_(warps) {}

void GlobalRaces::advance_time() {
  now_ += moment_;
  // Time has wrapped around, after a million barriers or more. Starting afresh blames no one.
  if (now_ == 0) {
    *this = GlobalRaces(static_cast<int>(warps_.size()));
    block_start_ = last_barrier_ = now_;
  }
}

void GlobalRaces::start_block() {
  advance_time();
  block_start_ = last_barrier_ = now_;
  if (has_synchronized_) std::ranges::fill(warps_, WarpState());
  has_synchronized_ = false;
}

void GlobalRaces::pass_barrier() {
  advance_time();
  last_barrier_ = now_;
  if (!has_synchronized_) return;
  WarpState all;
  for (const WarpState& warp : warps_) {
    include(all.fenced, warp.fenced);
    all.has_observed |= warp.has_observed;
    all.has_acquired |= warp.has_acquired;
  }
  std::ranges::fill(warps_, all);
}

void GlobalRaces::pass_warp_barrier(int warp) {
  advance_time();
  warps_[warp].last_warp_barrier = now_;
}

void GlobalRaces::pass_fence(int warp, Order order) {
  if (releases(order)) release(warp);
  if (acquires(order)) acquire(warp);
}

void GlobalRaces::release(int warp) {
  advance_time();
  has_synchronized_ = true;
  History& fenced = warps_[warp].fenced;
  for (Stamp& moment : fenced) moment = std::max(moment, last_barrier_);
  fenced[warp] = now_;
}

void GlobalRaces::acquire(int warp) { warps_[warp].has_acquired |= warps_[warp].has_observed; }

void GlobalRaces::publish(int warp) {
  if (warps_[warp].fenced[0] == 0) return;
  if (publications_.empty() || publications_.back().block_start != block_start_) {
    publications_.push_back({block_start_, {}});
  }
  include(publications_.back().history, warps_[warp].fenced);
}

GlobalRaces::Stamp GlobalRaces::stamp_of(const GlobalAccess& access, int lane) const {
  return now_ | access.warp << warp_shift | (is_strong(access.order) ? strong_bit : 0) | lane;
}

bool GlobalRaces::is_published(Stamp earlier) const {
  const auto next = std::ranges::upper_bound(publications_, earlier, {}, &Publication::block_start);
  if (next == publications_.begin()) return false;
  const History& history = std::prev(next)->history;
  if ((earlier & lane_bits) == several_warps) {
    return earlier < *std::min_element(history.begin(), history.begin() + std::ssize(warps_));
  }
  return earlier < history[earlier % moment_ >> warp_shift];
}

bool GlobalRaces::is_ordered(Stamp earlier, Stamp later) const {
  if (earlier == nobody || (earlier & later & strong_bit) != 0) return true;
  const WarpState& warp = warps_[(later & (moment_ - 1)) >> warp_shift];
  if (earlier < block_start_) return warp.has_acquired && is_published(earlier);
  const u32 difference = (earlier ^ later) & (moment_ - 1) & ~strong_bit;
  if (earlier < last_barrier_ || difference == 0) return true;
  return difference <= lane_bits && (earlier & lane_bits) != several_warps &&
         earlier < warp.last_warp_barrier;
}

// The stamp that stands for two accesses of this block.
GlobalRaces::Stamp GlobalRaces::joined(Stamp earlier, Stamp later) const {
  if (is_ordered(earlier, later)) return later;
  const bool is_one_warp = ((earlier ^ later) & (moment_ - 1)) >> warp_shift == 0 &&
                           (earlier & lane_bits) != several_warps;
  return (later & ~(lane_bits | strong_bit)) | (is_one_warp ? several_lanes : several_warps);
}

GlobalRaces::Page& GlobalRaces::page_of(u64 address, int stamp_shift) {
  const u64 number = address / page_bytes;
  // Allocations start at equal offsets, gigabytes apart, so the high bits must count too.
  Page*& page = recent_pages_[(number + (number >> 24) * 1237) % recent_pages_.size()];
  if (page == nullptr || page->number != number) {
    page = &pages_.try_emplace(number, Page{number, stamp_shift}).first->second;
  }
  if (stamp_shift < page->stamp_shift) {
    subdivide(page->writers, page->stamp_shift - stamp_shift);
    subdivide(page->readers, page->stamp_shift - stamp_shift);
    page->stamp_shift = stamp_shift;
  }
  return *page;
}

// The frequent case, in a few vector instructions: the lanes touch adjacent places, as the first.
bool GlobalRaces::mark_fresh_row(const GlobalAccess& access, bool is_write) {
  const u64 start = access.addresses[0];
  const u64 size = access.size;
  if (access.lanes != all_lanes || start % page_bytes + warp_size * size > page_bytes) return false;
  const int shift = std::countr_zero(size);
  u64 strays = 0;
  for (u64 lane = 0; lane < warp_size; ++lane) {
    strays |= access.addresses[lane] ^ (start + (lane << shift));
  }
  if (strays != 0 || !std::has_single_bit(size)) return false;
  Page& page = page_of(start, shift);
  const u64 first = start % page_bytes >> shift;
  const bool is_read_only = access.order == Order::read_only;
  if (page.stamp_shift != shift || !is_untouched_row(page.writers, first) ||
      !(is_read_only || is_untouched_row(page.readers, first))) {
    return false;
  }
  std::vector<Stamp>& stamps = is_write ? page.writers : page.readers;
  if (stamps.empty()) stamps.resize(page_bytes >> shift);
  Stamp* const row = &stamps[first];
  const Stamp stamp = stamp_of(access, 0);
  for (int lane = 0; lane < warp_size; ++lane) {
    row[lane] = is_read_only ? read_only_cache : stamp + lane;
  }
  return true;
}

void GlobalRaces::mark_reads(const GlobalAccess& access) {
  if (mark_fresh_row(access, false)) return;
  const bool is_read_only = access.order == Order::read_only;
  const int shift = std::countr_zero(access.size);
  const Stamp first_stamp = stamp_of(access, 0);
  Page* page = nullptr;
  for_each_lane(access.lanes, [&](int lane) {
    const u64 address = access.addresses[lane];
    if (page == nullptr || page->number != address / page_bytes) {
      page = &page_of(address, shift);
      if (page->readers.empty()) page->readers.resize(page_bytes >> page->stamp_shift);
    }
    const Stamp stamp = first_stamp + lane;
    const u64 end = (address % page_bytes + access.size) >> page->stamp_shift;
    for (u64 i = address % page_bytes >> page->stamp_shift; i != end; ++i) {
      const Stamp writer = page->writers.empty() ? nobody : page->writers[i];
      if (writer != nobody && (is_read_only || !is_ordered(writer, stamp))) {
        report(is_read_only ? "ld.global.nc" : "read", access, lane, writer, "wrote");
      }
      // One stamp must do for all readers: keep the one that most writers would race with.
      Stamp& reader = page->readers[i];
      if (is_read_only) {
        reader = read_only_cache;
      } else if (reader == nobody || (reader & strong_bit) != 0) {
        reader = stamp;
      } else if (reader >= block_start_) {
        reader = reader < last_barrier_ ? stamp : joined(reader, stamp);
      }
    }
  });
}

void GlobalRaces::mark_writes(const GlobalAccess& access, Mask unchanging_lanes,
                              const char* action) {
  if (mark_fresh_row(access, true)) return;
  for_each_lane(access.lanes, [&](int lane) {
    const u64 address = access.addresses[lane];
    Page& page = page_of(address, std::countr_zero(access.size));
    if (page.writers.empty()) page.writers.resize(page_bytes >> page.stamp_shift);
    const Stamp stamp = stamp_of(access, lane);
    const u64 end = (address % page_bytes + access.size) >> page.stamp_shift;
    for (u64 i = address % page_bytes >> page.stamp_shift; i != end; ++i) {
      const Stamp reader = page.readers.empty() ? nobody : page.readers[i];
      if (reader != nobody && !is_ordered(reader, stamp)) {
        report(action, access, lane, reader, "read");
      }
      Stamp& writer = page.writers[i];
      const bool is_concurrent = writer != nobody && !is_ordered(writer, stamp);
      if (is_concurrent && !has_lane(unchanging_lanes, lane)) {
        report(action, access, lane, writer, "wrote");
      }
      writer = is_concurrent && writer >= block_start_ ? joined(writer, stamp) : stamp;
    }
  });
}

void GlobalRaces::check_read(const GlobalAccess& access) {
  mark_reads(access);
  if (is_strong(access.order)) has_synchronized_ = warps_[access.warp].has_observed = true;
  if (acquires(access.order)) acquire(access.warp);
}

void GlobalRaces::check_write(const GlobalAccess& access, Mask unchanging_lanes) {
  if (releases(access.order)) release(access.warp);
  mark_writes(access, unchanging_lanes, "write");
  if (is_strong(access.order)) publish(access.warp);
}

void GlobalRaces::check_atomic(const GlobalAccess& access, bool returns_old_value) {
  if (releases(access.order)) release(access.warp);
  mark_writes(access, 0, "atomic update");
  publish(access.warp);
  if (returns_old_value) has_synchronized_ = warps_[access.warp].has_observed = true;
  if (acquires(access.order)) acquire(access.warp);
}

void GlobalRaces::report(const char* action, const GlobalAccess& access, int lane, Stamp earlier,
                         const char* earlier_action) const {
  const std::string start = text({"global-memory race: ", action, " of ", access.size, " bytes at ",
                                  Piece::hex(access.addresses[lane]), ", which "});
  std::string rest = text({"other threads ", earlier_action, " with no barrier in between"});
  if (earlier == read_only_cache) {
    rest = "this launch read through ld.global.nc";
  } else if (access.order == Order::read_only) {
    rest = "this launch wrote";
  } else if (earlier < block_start_) {
    rest = text({"another block ", earlier_action,
                 is_published(earlier) ? ", with no atomic and then a fence in this block"
                                       : " with no fence and then an atomic after it"});
  } else if ((earlier & lane_bits) < warp_size) {
    const u32 thread = (earlier % moment_ >> warp_shift) * warp_size + (earlier & lane_bits);
    rest = text({"thread ", thread, " ", earlier_action, " with no barrier in between"});
  }
  violate_in_lane(lane, launch_failed, {start, rest});
}

}  // namespace sim
