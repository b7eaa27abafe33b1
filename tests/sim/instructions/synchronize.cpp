// Barriers, instructions in which the lanes of a warp exchange values, and ways to end a thread.
#include <algorithm>

#include "tests/sim/instructions/instructions.h"
#include "tests/sim/machine/global_races.h"
#include "tests/sim/machine/shared_memory.h"

namespace sim {
namespace {

// Of the lanes that are here, those that `lane` named.
Mask partners(const Warp& warp, Slot members, Mask lanes, int lane) {
  return warp.row<Mask>(members)[lane] & lanes;
}

void wait_for_block(Statement& s, std::size_t operand) {
  const Operand& number = s.operand(operand);
  if (number.kind != Operand::number || number.literal.bits > 15) {
    s.reject({"needs a constant barrier from 0 to 15"});
  }
  const bool is_aligned = s.accept(".aligned") || s.is("bar");
  s.emit_flow(is_aligned ? Flow::aligned_barrier : Flow::barrier, number.literal.bits);
}

void reduce_over_block(Statement& s) {
  const int operation = s.expect_any({".popc", ".and", ".or"});
  s.expect(operation == 0 ? ".u32" : ".pred");
  s.expect_operands(3);
  s.emit([vote = s.source(2, 1)](Warp& warp, Mask lanes) {
    warp.block->open_ballot.voters += std::popcount(lanes);
    warp.block->open_ballot.ayes += std::popcount(lanes & warp.predicate(vote));
  });
  wait_for_block(s, 1);
  s.emit([operation, result = s.destination(0, operation == 0 ? 32 : 1)](Warp& warp, Mask lanes) {
    const Ballot ballot = warp.block->closed_ballot;
    if (operation == 0) return warp.compute<u32>(result, lanes, [&](int) { return ballot.ayes; });
    const bool holds = operation == 1 ? ballot.ayes == ballot.voters : ballot.ayes != 0;
    warp.set_predicate(result, holds ? all_lanes : 0, lanes);
  });
}

void barrier(Statement& s) {
  s.accept(".cta");
  if (s.accept(".red")) return reduce_over_block(s);
  s.expect(".sync");
  s.expect_operands(1);
  if (!s.accept(".warp")) return wait_for_block(s, 0);
  s.emit(
      [](Warp& warp, Mask) {
        warp.block->shared.pass_warp_barrier(warp.index);
        if (warp.block->races != nullptr) warp.block->races->pass_warp_barrier(warp.index);
      },
      Flow::collective, s.source(0, 32));
}

enum class Shuffle : u8 { up, down, butterfly, index };

// -1 if it is out of range, in which case a lane keeps its own value.
int source_lane(Shuffle mode, int lane, u32 selector, u32 bounds) {
  const int distance = static_cast<int>(selector & 31);
  const int segment = static_cast<int>(bounds >> 8 & 31);
  const int limit = (lane & segment) | (static_cast<int>(bounds & 31) & ~segment);
  int source = (lane & segment) | (distance & ~segment);
  if (mode == Shuffle::up) return lane - distance >= limit ? lane - distance : -1;
  if (mode == Shuffle::down) source = lane + distance;
  if (mode == Shuffle::butterfly) source = lane ^ distance;
  return source <= limit ? source : -1;
}

void shuffle(Statement& s) {
  s.expect(".sync");
  s.expect(".b32");
  const auto mode = static_cast<Shuffle>(s.expect_any({".up", ".down", ".bfly", ".idx"}));
  s.expect_operands(5);
  const Operand& results = s.operand(0);
  const bool has_flag = results.kind == Operand::pair;
  const Slot result = s.destination(has_flag ? results.parts[0] : results, 32);
  const Slot flag = has_flag ? s.destination(results.parts[1], 1) : s.temporary();
  const Slot members = s.source(4, 32);
  s.emit(
      [=, value = s.source(1, 32), selector = s.source(2, 32), bounds = s.source(3, 32)](
          Warp& warp, Mask lanes) {
        u32 taken[warp_size] = {};
        Mask in_range = 0;
        for_each_lane(lanes, [&](int lane) {
          const int source =
              source_lane(mode, lane, warp.row<u32>(selector)[lane], warp.row<u32>(bounds)[lane]);
          if (source >= 0 && !has_lane(partners(warp, members, lanes, lane), source)) {
            const bool is_named = has_lane(warp.row<Mask>(members)[lane], source);
            violate_in_lane(lane, illegal_instruction,
                            {"lane ", lane, " shuffles from lane ", source,
                             is_named ? ", which is inactive" : ", which is outside the mask"});
          }
          taken[lane] = warp.row<u32>(value)[source >= 0 ? source : lane];
          in_range |= Mask{source >= 0} << lane;
        });
        warp.set(result, taken, lanes);
        warp.set_predicate(flag, in_range, lanes);
      },
      Flow::collective, members);
}

void vote(Statement& s) {
  s.expect(".sync");
  const int mode = s.expect_any({".all", ".any", ".uni", ".ballot"});
  const bool is_ballot = mode == 3;
  s.expect(is_ballot ? ".b32" : ".pred");
  s.expect_operands(3);
  const Slot members = s.source(2, 32);
  const Slot votes = s.source(1, 1);
  s.emit(
      [=, result = s.destination(0, is_ballot ? 32 : 1)](Warp& warp, Mask lanes) {
        const auto ayes = [&](int lane) {
          return partners(warp, members, lanes, lane) & warp.predicate(votes);
        };
        if (is_ballot) return warp.compute<u32>(result, lanes, ayes);
        warp.compute<bool>(result, lanes, [&](int lane) {
          const bool all = ayes(lane) == partners(warp, members, lanes, lane);
          const bool answers[] = {all, ayes(lane) != 0, all || ayes(lane) == 0};
          return answers[mode];
        });
      },
      Flow::collective, members);
}

void match(Statement& s) {
  s.require(70, 60);
  s.expect(".sync");
  const bool needs_all = s.expect_any({".any", ".all"}) == 1;
  const int bits = 32 << s.expect_any({".b32", ".b64"});
  s.expect_operands(3);
  const Operand& results = s.operand(0);
  const bool has_flag = needs_all && results.kind == Operand::pair;
  const Slot result = s.destination(has_flag ? results.parts[0] : results, 32);
  const Slot flag = has_flag ? s.destination(results.parts[1], 1) : s.temporary();
  const Slot members = s.source(2, 32);
  s.emit(
      [=, value = s.source(1, bits)](Warp& warp, Mask lanes) {
        const auto read = [&](int lane) {
          return bits == 64 ? warp.row<u64>(value)[lane] : warp.row<u32>(value)[lane];
        };
        warp.compute<u32>(result, lanes, [&](int lane) {
          const Mask others = partners(warp, members, lanes, lane);
          Mask equal = 0;
          for_each_lane(others,
                        [&](int other) { equal |= Mask{read(other) == read(lane)} << other; });
          return needs_all && equal != others ? 0 : equal;
        });
        warp.compute<bool>(flag, lanes, [&](int lane) { return warp.row<u32>(result)[lane] != 0; });
      },
      Flow::collective, members);
}

void reduce_over_warp(Statement& s) {
  s.require(80, 70);
  s.expect(".sync");
  const int operation = s.expect_any({".add", ".min", ".max", ".and", ".or", ".xor"});
  const bool is_signed = s.expect_any({".s32", ".u32", ".b32"}) == 0;
  s.expect_operands(3);
  const Slot members = s.source(2, 32);
  s.emit(
      [=, value = s.source(1, 32), result = s.destination(0, 32)](Warp& warp, Mask lanes) {
        const auto read = [&](int lane) {
          return is_signed ? s64{warp.row<s32>(value)[lane]} : s64{warp.row<u32>(value)[lane]};
        };
        warp.compute<u32>(result, lanes, [&](int lane) {
          s64 a = read(lane);
          for_each_lane(partners(warp, members, lanes, lane) & ~(Mask{1} << lane), [&](int other) {
            const s64 b = read(other);
            const s64 results[] = {a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
            a = results[operation];
          });
          return static_cast<u32>(a);
        });
      },
      Flow::collective, members);
}

void active_mask(Statement& s) {
  s.expect(".b32");
  s.emit([result = s.destination(0, 32)](Warp& warp, Mask lanes) {
    warp.compute<u32>(result, lanes, [lanes](int) { return lanes; });
  });
}

// Memory is always consistent, since one warp runs at a time. Only the search for races cares.
void fence(Statement& s) {
  s.expect_operands(0);
  Order order = Order::acquire_release;
  if (s.is("fence")) {
    const int named = s.accept_any({".acquire", ".release", ".acq_rel", ".sc"});
    if (named == 0 || named == 1) order = named == 0 ? Order::acquire : Order::release;
    order == Order::acquire_release ? s.require(70, 60) : s.require(90, 86);
  }
  const bool is_within_block = s.expect_any({".cta", s.is("fence") ? ".gpu" : ".gl", ".sys"}) == 0;
  if (is_within_block) return;
  s.emit([order](Warp& warp, Mask) {
    if (warp.block->races != nullptr) warp.block->races->pass_fence(warp.index, order);
  });
}

// Kernels never overlap here, so there is nothing to wait for.
void control_dependent_grids(Statement& s) {
  s.require(90, 78);
  s.expect_any({".wait", ".launch_dependents"});
  s.expect_operands(0);
  s.emit([](Warp&, Mask) {});
}

void do_nothing(Statement& s) { s.ignore_starting_with("."); }

void end_thread(Statement& s) { s.emit_flow(Flow::exit); }

void trap(Statement& s) {
  s.emit([](Warp&, Mask lanes) {
    violate_in_lane(std::countr_zero(lanes), launch_failed, {"the kernel trapped"});
  });
}

}  // namespace

bool decode_synchronization(Statement& s) {
  static constexpr std::pair<std::string_view, void (*)(Statement&)> decoders[] = {
      {"bar", barrier},
      {"barrier", barrier},
      {"shfl", shuffle},
      {"vote", vote},
      {"redux", reduce_over_warp},
      {"activemask", active_mask},
      {"match", match},
      {"membar", fence},
      {"fence", fence},
      {"griddepcontrol", control_dependent_grids},
      {"nanosleep", do_nothing},
      {"exit", end_thread},
      {"trap", trap}};
  for (const auto& [opcode, decoder] : decoders) {
    if (!s.is(opcode)) continue;
    decoder(s);
    return true;
  }
  return false;
}

}  // namespace sim
