#include "tests/sim/machine/shared_memory.h"

#include <algorithm>

#include "tests/sim/error.h"
#include "tests/sim/machine/warp.h"

namespace sim {
namespace {

// A tag is one of these, or a warp's number plus one followed by six bits that name a lane.
constexpr u16 nobody = 0;
constexpr u16 several_warps = 0xFFFB;
constexpr u16 atomics = 0xFFFC;
constexpr u16 being_copied = 0xFFFD;
constexpr u16 never_written = 0xFFFE;
constexpr u16 gap = 0xFFFF;

constexpr u16 lane_bits = 63;
constexpr u16 several_lanes = 32;
constexpr u16 before_warp_barrier = 33;

constexpr std::size_t most_pending_reads = 4096;

u16 tag_of(int warp, int lane) { return static_cast<u16>((warp + 1) << 6 | lane); }
u16 with_lane(u16 tag, u16 lane) { return static_cast<u16>((tag & ~lane_bits) | lane); }
bool same_warp(u16 a, u16 b) { return (a ^ b) <= lane_bits; }

bool is_ordered_before(u16 earlier, u16 thread) {
  return earlier == nobody || earlier == thread ||
         earlier == with_lane(thread, before_warp_barrier);
}

u16 joined(u16 earlier, u16 thread) {
  const u16 both = same_warp(earlier, thread) ? with_lane(thread, several_lanes) : several_warps;
  return is_ordered_before(earlier, thread) ? thread : both;
}

[[noreturn]] void report(const char* action, u32 offset, int lane, const char* earlier, u16 tag) {
  const std::string access = text({action, " of shared address ", offset});
  if (tag == gap) {
    violate_in_lane(lane, illegal_address, {access, " is out of range of every variable"});
  }
  if (tag == never_written) {
    violate_in_lane(lane, launch_failed, {access, ", which is uninitialised"});
  }
  if (tag == being_copied) {
    violate_in_lane(lane, launch_failed,
                    {access, ", which a cp.async is filling that was not waited for"});
  }
  std::string who = "other threads";
  if (tag == atomics) {
    who = "an atomic operation";
  } else if (tag != several_warps && (tag & lane_bits) < warp_size) {
    who = text({"thread ", ((tag >> 6) - 1) * warp_size + (tag & lane_bits)});
  }
  violate_in_lane(lane, launch_failed,
                  {"shared-memory race: ", access, ", which ", who, " ", earlier,
                   " with no barrier in between"});
}

template <class F>
void with_size(u32 size, F use) {
  switch (size) {
    case 1: return use(std::integral_constant<u32, 1>());
    case 2: return use(std::integral_constant<u32, 2>());
    case 4: return use(std::integral_constant<u32, 4>());
    case 8: return use(std::integral_constant<u32, 8>());
    case 16: return use(std::integral_constant<u32, 16>());
    default: return use(std::integral_constant<u32, 32>());
  }
}

// Whether all tags that the access covers are `nobody`.
bool is_untouched(const u16* tags, const SharedAccess& access) {
  u64 any = 0;
  with_size(access.size, [&](auto size) {
    constexpr u32 words = (decltype(size)::value + 3) / 4;
    u64 seen[words] = {};
    for (const u32 offset : access.offsets) {
      u64 these[words] = {};
      std::memcpy(these, tags + offset, size * sizeof(u16));
      for (u32 i = 0; i < words; ++i) seen[i] |= these[i];
    }
    for (const u64 word : seen) any |= word;
  });
  return any == 0;
}

}  // namespace

SharedMemory::Range SharedMemory::Range::of(const SharedAccess& access) {
  u32 lowest = ~u32{0};
  u32 highest = 0;
  for (const u32 offset : access.offsets) {
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset);
  }
  return {lowest, highest + access.size};
}

void SharedMemory::Range::include(Range other) {
  begin = std::min(begin, other.begin);
  end = std::max(end, other.end);
}

SharedMemory::SharedMemory(const Kernel& kernel, u32 dynamic_bytes)
    : variables_(kernel.shared_variables) {
  if (dynamic_bytes != 0) variables_.push_back({dynamic_shared_offset, dynamic_bytes});
  if (variables_.empty()) return;
  data_.resize(variables_.back().offset + variables_.back().size);
  writers_.resize(data_.size(), gap);
  readers_.resize(data_.size(), nobody);
}

void SharedMemory::start_block() {
  pass_barrier();
  for (CopiesOfWarp& copies : copies_) copies.in_flight.clear();
  for (const Extent& variable : variables_) {
    std::fill_n(writers_.data() + variable.offset, variable.size, never_written);
  }
}

void SharedMemory::pass_barrier() {
  u16* const writers = writers_.data();
  for (std::size_t i = written_.begin, end = written_.end; i < end; ++i) {
    writers[i] = writers[i] >= being_copied ? writers[i] : nobody;
  }
  if (read_.begin < read_.end) std::fill_n(&readers_[read_.begin], read_.end - read_.begin, nobody);
  written_ = read_ = {};
  pending_reads_.clear();
  pending_ranges_.clear();
}

void SharedMemory::pass_warp_barrier(int warp) {
  mark_pending_reads();
  const u16 ordered = tag_of(warp, before_warp_barrier);
  const auto retag = [ordered](u16* tags, Range range) {
    for (std::size_t i = range.begin; i < range.end; ++i) {
      tags[i] = same_warp(tags[i], ordered) ? ordered : tags[i];
    }
  };
  retag(writers_.data(), written_);
  retag(readers_.data(), read_);
}

void SharedMemory::mark_pending_reads() {
  u16* const readers = readers_.data();
  for (const SharedAccess& access : pending_reads_) {
    read_.include(Range::of(access));
    with_size(access.size, [&](auto size) {
      for_each_lane(access.lanes, [&](int lane) {
        const u16 thread = tag_of(access.warp, lane);
        u16* const tags = readers + access.offsets[lane];
        // Most bytes of a tile are read by many warps.
        u16 least = several_warps;
        for (u32 i = 0; i < size; ++i) least = std::min(least, tags[i]);
        if (least == several_warps) return;
        for (u32 i = 0; i < size; ++i) tags[i] = joined(tags[i], thread);
      });
    });
  }
  pending_reads_.clear();
  pending_ranges_.clear();
}

void SharedMemory::prepare_write(const SharedAccess& access) {
  const Range range = Range::of(access);
  written_.include(range);
  u32 overlaps = 0;
  for (const Range& read : pending_ranges_) {
    overlaps += std::max(read.begin, range.begin) < std::min(read.end, range.end) ? 1 : 0;
  }
  if (overlaps != 0) mark_pending_reads();
}

void SharedMemory::check_each_read(const SharedAccess& access) const {
  for_each_lane(access.lanes, [&](int lane) {
    for (u32 i = access.offsets[lane]; i < access.offsets[lane] + access.size; ++i) {
      if (!is_ordered_before(writers_[i], tag_of(access.warp, lane))) {
        report("read", i, lane, "wrote", writers_[i]);
      }
    }
  });
}

void SharedMemory::check_read(const SharedAccess& access) {
  if (!is_untouched(writers_.data(), access)) check_each_read(access);
  if (pending_reads_.size() == most_pending_reads) mark_pending_reads();
  pending_reads_.push_back(access);
  pending_ranges_.push_back(Range::of(access));
}

void SharedMemory::check_atomic(const SharedAccess& access) {
  prepare_write(access);
  for_each_lane(access.lanes, [&](int lane) {
    const u16 thread = tag_of(access.warp, lane);
    for (u32 i = access.offsets[lane]; i < access.offsets[lane] + access.size; ++i) {
      if (writers_[i] != atomics && !is_ordered_before(writers_[i], thread)) {
        report("atomic update", i, lane, "wrote", writers_[i]);
      }
      if (!is_ordered_before(readers_[i], thread)) {
        report("atomic update", i, lane, "read", readers_[i]);
      }
      writers_[i] = atomics;
    }
  });
}

void SharedMemory::check_written_byte(u32 offset, int warp, int lane, bool is_same_value) const {
  const u16 thread = tag_of(warp, lane);
  const u16 writer = writers_[offset];
  // Threads that store the same value cannot disagree about the outcome.
  const bool is_harmless = writer == never_written || (is_same_value && writer <= several_warps);
  if (!is_harmless && !is_ordered_before(writer, thread)) {
    report("write", offset, lane, "wrote", writer);
  }
  if (!is_ordered_before(readers_[offset], thread)) {
    report("write", offset, lane, "read", readers_[offset]);
  }
}

void SharedMemory::write(const SharedAccess& access, const std::byte* values_by_lane) {
  prepare_write(access);
  with_size(access.size, [&](auto size) {
    for_each_lane(access.lanes, [&](int lane) {
      const u32 offset = access.offsets[lane];
      const std::byte* const value = values_by_lane + lane * size;
      const u16 thread = tag_of(access.warp, lane);
      u16* const writers = &writers_[offset];
      const u16* const readers = &readers_[offset];
      u16 touched = 0;
      for (u32 i = 0; i < size; ++i) {
        touched |= (writers[i] == never_written ? nobody : writers[i]) | readers[i];
      }
      if (touched == 0) {
        std::fill_n(writers, size(), thread);
      } else {
        const bool is_same_value = std::memcmp(&data_[offset], value, size) == 0;
        for (u32 i = 0; i < access.size; ++i) {
          check_written_byte(offset + i, access.warp, lane, is_same_value);
          writers[i] = writers[i] == never_written ? thread : joined(writers[i], thread);
        }
      }
      std::memcpy(&data_[offset], value, size);
    });
  });
}

// The values are stored at once, which no one can tell until the copy has been waited for.
void SharedMemory::start_copy(const SharedAccess& access, const std::byte* values_by_lane) {
  write(access, values_by_lane);
  with_size(access.size, [&](auto size) {
    for_each_lane(access.lanes, [&](int lane) {
      std::fill_n(&writers_[access.offsets[lane]], size(), being_copied);
    });
  });
  if (std::ssize(copies_) <= access.warp) copies_.resize(access.warp + 1);
  copies_[access.warp].in_flight.push_back({access, copies_[access.warp].open_group});
}

void SharedMemory::commit_copies(int warp, Mask lanes) {
  if (std::ssize(copies_) <= warp) return;
  for (int lane = 0; lane < warp_size; ++lane) copies_[warp].open_group[lane] += lanes >> lane & 1;
}

void SharedMemory::await_copies(int warp, Mask lanes, u32 groups_left) {
  if (std::ssize(copies_) <= warp) return;
  CopiesOfWarp& copies = copies_[warp];
  for (Copy& copy : copies.in_flight) {
    Mask old_enough = 0;
    for (int lane = 0; lane < warp_size; ++lane) {
      old_enough |= Mask{copies.open_group[lane] - copy.group[lane] > groups_left} << lane;
    }
    const Mask landing = old_enough & lanes & copy.access.lanes;
    if (landing == 0) continue;
    written_.include(Range::of(copy.access));
    with_size(copy.access.size, [&](auto size) {
      for_each_lane(landing, [&](int lane) {
        std::fill_n(&writers_[copy.access.offsets[lane]], size(), tag_of(warp, lane));
      });
    });
    copy.access.lanes &= ~landing;
  }
  std::erase_if(copies.in_flight, [](const Copy& copy) { return copy.access.lanes == 0; });
}

}  // namespace sim
