#include "tests/sim/machine/execute.h"

#include <algorithm>
#include <cfenv>
#include <optional>

#include "tests/sim/error.h"
#include "tests/sim/machine/device_memory.h"
#include "tests/sim/machine/meter.h"
#include "tests/sim/machine/shared_memory.h"

namespace sim {
namespace {

// Keeps the calling thread's rounding and flushing modes away from the kernel, and the reverse.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

// Lanes that are at the same instruction.
struct Path {
  const Instruction* at;
  Mask lanes;
  bool is_waiting = false;
};

struct ScheduledWarp : Warp {
  std::vector<Path> paths;
};

struct alignas(64) CacheLine {
  std::byte bytes[64];
};

Dimensions coordinates(u64 index, const Dimensions& sizes) {
  return {static_cast<u32>(index % sizes[0]), static_cast<u32>(index / sizes[0] % sizes[1]),
          static_cast<u32>(index / sizes[0] / sizes[1])};
}

std::string_view line_of(std::string_view source, int line) {
  for (; line > 1; --line) source.remove_prefix(source.find('\n') + 1);
  source.remove_prefix(std::min(source.find_first_not_of(" \t"), source.size()));
  return source.substr(0, source.find('\n'));
}

// The lanes that a collective instruction must wait for.
Mask members_of(const Instruction& collective, const Warp& warp, Mask lanes) {
  const Row<Mask> named = warp.row<Mask>(collective.target);
  if (lanes == all_lanes &&
      std::all_of(named.cells, named.cells + warp_size, [](Mask m) { return m == all_lanes; })) {
    return all_lanes;
  }
  Mask members = 0;
  for_each_lane(lanes, [&](int lane) {
    if (!has_lane(named[lane], lane)) {
      violate_in_lane(lane, illegal_instruction,
                      {"lane ", lane, " is outside its own mask ", Piece::hex(named[lane])});
    }
    for_each_lane(named[lane] & lanes, [&](int other) {
      if (named[other] == named[lane]) return;
      violate_in_lane(lane, illegal_instruction,
                      {"lanes ", lane, " and ", other, " take part with different masks"});
    });
    members |= named[lane];
  });
  return members & warp.live;
}

class Grid {
 public:
  Grid(Launch& launch, DeviceMemory& memory, SimCudaLaunch* record)
      : launch_(launch),
        kernel_(*launch.kernel),
        shared_(kernel_, launch.dynamic_shared_bytes),
        block_{launch, memory, shared_},
        threads_(static_cast<int>(volume(launch.block))),
        warps_((threads_ + warp_size - 1) / warp_size) {
    const auto warp_count = static_cast<int>(warps_.size());
    if (launch.finds_global_races) block_.races = &races_.emplace(warp_count);
    if (record != nullptr) block_.meter = &meter_.emplace(*record, warp_count);
    // With no barrier each warp runs to its end, and the next can take over its storage.
    const std::size_t copies = kernel_.has_barrier ? warps_.size() : 1;
    const std::size_t register_lines = kernel_.register_bytes / sizeof(CacheLine) + 1;
    const std::size_t lines =
        register_lines + kernel_.local_stride() * warp_size / sizeof(CacheLine) + 1;
    storage_ = std::make_unique_for_overwrite<CacheLine[]>(copies * lines);
    poison(storage_[0].bytes, copies * lines * sizeof(CacheLine));
    for (std::size_t i = 0; i < warps_.size(); ++i) {
      CacheLine* const own = &storage_[i % copies * lines];
      warps_[i] = {{&block_, static_cast<int>(i), 0, own->bytes, own[register_lines].bytes}};
      if (i < copies) set_constants(warps_[i]);
    }
    for (std::size_t i = 0; i < warps_.size() * warp_size; ++i) {
      thread_indices_.push_back(coordinates(i, launch.block));
    }
  }

  void run() {
    try {
      // Backwards, since no order is promised and code that relies on one expects the other.
      for (u64 index = volume(launch_.grid); index-- > 0;) {
        block_index_ = coordinates(index, launch_.grid);
        run_block();
      }
    } catch (const Error& fault) {
      const Dimensions& thread = thread_indices_[warp_ * warp_size + std::max(fault.lane, 0)];
      violate(fault.code, {fault.violation, "\n  in kernel '", kernel_.name, "', block ",
                           to_string(block_index_), ", thread ", to_string(thread), ", line ",
                           at_->line, ": ", line_of(*kernel_.source, at_->line)});
    }
  }

 private:
  void set_constants(Warp& warp) const {
    for (const Constant& constant : kernel_.constants) {
      std::byte* const place = warp.registers + constant.slot;
      if (constant.bits == 64) {
        std::fill_n(reinterpret_cast<u64*>(place), warp_size, constant.value);
      } else {
        std::fill_n(reinterpret_cast<u32*>(place), constant.bits == 1 ? 1 : warp_size,
                    static_cast<u32>(constant.value));
      }
    }
  }

  void set_special(Warp& warp, const SpecialRegister& special) const {
    const auto set = [&](auto value_of) { warp.compute<u32>(special.slot, all_lanes, value_of); };
    const auto set_all = [&](u32 value) { set([value](int) { return value; }); };
    const Dimensions* const threads = &thread_indices_[warp.index * warp_size];
    switch (special.kind) {
      case Special::thread_index: return set([&](int lane) { return threads[lane][special.axis]; });
      case Special::block_size: return set_all(launch_.block[special.axis]);
      case Special::block_index: return set_all(block_index_[special.axis]);
      case Special::grid_size: return set_all(launch_.grid[special.axis]);
      case Special::lane: return set([](int lane) { return lane; });
      case Special::warp: return set_all(warp.index);
      case Special::lanes_equal: return set([](int lane) { return 1U << lane; });
      case Special::lanes_below: return set([](int lane) { return (1U << lane) - 1; });
      case Special::lanes_up_to: return set([](int lane) { return (2U << lane) - 1; });
      case Special::lanes_above: return set([](int lane) { return ~1U << lane; });
      case Special::lanes_from: return set([](int lane) { return ~0U << lane; });
      case Special::dynamic_shared_size: return set_all(launch_.dynamic_shared_bytes);
    }
  }

  void run_block() {
    shared_.start_block();
    if (races_) races_->start_block();
    branches_ = 0;
    for (ScheduledWarp& warp : warps_) {
      const int lanes = threads_ - warp.index * warp_size;
      warp.live = lanes >= warp_size ? all_lanes : (Mask{1} << lanes) - 1;
      warp.paths.assign(1, {kernel_.code.data(), warp.live});
      for (const SpecialRegister& special : kernel_.specials) set_special(warp, special);
      poison(warp.local_memory, kernel_.local_stride() * warp_size);
      run_warp(warp);
    }
    while (release_barrier()) {
      for (ScheduledWarp& warp : warps_) run_warp(warp);
    }
    if (meter_) meter_->end_block();
  }

  // Called when no thread can run. False if all have exited.
  bool release_barrier() {
    const Instruction* barrier = nullptr;
    for (ScheduledWarp& warp : warps_) {
      for (const Path& path : warp.paths) {
        if (path.at->flow != Flow::collective) continue;
        warp_ = warp.index;
        at_ = path.at;
        violate_in_lane(
            std::countr_zero(path.lanes), illegal_instruction,
            {"divergent warp: lanes ", Piece::hex(path.lanes), " wait for lanes ",
             Piece::hex(members_of(*at_, warp, path.lanes) & ~path.lanes), ", which do not come"});
      }
      for (Path& path : warp.paths) {
        if (barrier == nullptr) barrier = path.at;
        const bool may_differ = barrier->flow == Flow::barrier && path.at->flow == Flow::barrier &&
                                barrier->target == path.at->target;
        if (path.at != barrier && !may_differ) {
          warp_ = warp.index;
          at_ = path.at;
          violate_in_lane(std::countr_zero(path.lanes), illegal_instruction,
                          {"divergent barrier: other threads wait at line ", barrier->line});
        }
        path = {path.at + 1, path.lanes};
      }
    }
    if (barrier == nullptr) return false;
    shared_.pass_barrier();
    if (races_) races_->pass_barrier();
    block_.closed_ballot = block_.open_ballot;
    block_.open_ballot = {};
    return true;
  }

  // The path that is furthest behind runs first, so paths meet again where their code joins.
  void run_warp(ScheduledWarp& warp) {
    warp_ = warp.index;
    while (true) {
      const Instruction* at = nullptr;
      for (const Path& path : warp.paths) {
        if (!path.is_waiting && (at == nullptr || path.at < at)) at = path.at;
      }
      if (at == nullptr) return;
      Mask lanes = 0;
      const Instruction* join = nullptr;
      std::erase_if(warp.paths, [&](const Path& path) {
        if (path.at == at) lanes |= path.lanes;
        if (path.at > at && (join == nullptr || path.at < join)) join = path.at;
        return path.at == at;
      });
      run_path(warp, at, lanes, join);
    }
  }

  // Runs until the lanes split, wait or exit, or might meet others.
  void run_path(ScheduledWarp& warp, const Instruction* at, Mask lanes, const Instruction* join) {
    const Instruction* const code = kernel_.code.data();
    Meter* const meter = block_.meter;
    while (at != join) {
      at_ = at;
      if (at->is_plain && meter == nullptr) {
        at->run(*at, warp, lanes);
        ++at;
        continue;
      }
      const Mask active = lanes & (warp.predicate(at->guard) ^ at->guard_flip);
      const bool must_wait =
          at->flow == Flow::collective && (members_of(*at, warp, active) & ~active) != 0;
      if (meter != nullptr && !must_wait) meter->count_instruction(*at, warp.index, lanes);
      if (active == 0) {
        ++at;
      } else if (at->flow == Flow::next || (at->flow == Flow::collective && !must_wait)) {
        at->run(*at, warp, active);
        ++at;
      } else if (at->flow == Flow::branch && active == lanes && warp.paths.empty()) {
        count_branch(*at);
        at = code + at->target;
      } else {
        if (active != lanes) warp.paths.push_back({at + 1, lanes & ~active});
        return divert(warp, at, active);
      }
    }
    warp.paths.push_back({at, lanes});
  }

  void divert(ScheduledWarp& warp, const Instruction* at, Mask lanes) {
    if (at->flow == Flow::branch) {
      count_branch(*at);
      warp.paths.push_back({&kernel_.code[at->target], lanes});
    } else if (at->flow == Flow::indexed_branch) {
      const Row<u32> index = warp.row<u32>(at->target);
      for_each_lane(
          lanes, [&](int lane) { warp.paths.push_back({at + 1 + index[lane], Mask{1} << lane}); });
    } else if (at->flow == Flow::exit) {
      warp.live &= ~lanes;
      // Others may have been waiting for just these lanes.
      for (Path& path : warp.paths) path.is_waiting = false;
    } else {
      warp.paths.push_back({at, lanes, true});
    }
  }

  void count_branch(const Instruction& branch) {
    if (meter_ && &kernel_.code[branch.target] <= &branch) meter_->count_repeat(warp_);
    if (++branches_ > launch_.branch_limit) {
      violate(launch_timeout,
              {"the block has not ended after ", launch_.branch_limit, " branches"});
    }
  }

  Launch& launch_;
  const Kernel& kernel_;
  SharedMemory shared_;
  std::optional<GlobalRaces> races_;
  std::optional<Meter> meter_;
  Block block_;
  int threads_;
  std::vector<ScheduledWarp> warps_;
  std::vector<Dimensions> thread_indices_;
  std::unique_ptr<CacheLine[]> storage_;
  u64 branches_ = 0;

  // Where execution is, to place a fault.
  Dimensions block_index_ = {};
  int warp_ = 0;
  const Instruction* at_ = nullptr;
};

}  // namespace

std::string to_string(const Dimensions& sizes) {
  return text({"(", sizes[0], ", ", sizes[1], ", ", sizes[2], ")"});
}

void execute(Launch& launch, DeviceMemory& memory, SimCudaLaunch* record) {
  const DefaultFloatingPoint modes;
  Grid(launch, memory, record).run();
}

}  // namespace sim
