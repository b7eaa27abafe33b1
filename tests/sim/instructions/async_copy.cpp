// cp.async: copies from global to shared memory that land when their thread waits for them.
#include "tests/sim/instructions/addressing.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

constexpr u32 most_bytes = 16;

struct AsyncCopy {
  Access to;
  Access from;
  Slot source_size;  // the rest is filled with zeros

  // Reads for the lanes whose source has the same size.
  void read(Warp& warp, Mask lanes, u32 size, std::byte* values_by_lane) const {
    Places places;
    locate_part(from, size, warp, lanes, places);
    check_read(warp, places);
    for_each_lane(lanes, [&](int lane) {
      std::byte* const value = values_by_lane + lane * to.size;
      // The usual size is spelled out, since a copy of a constant size is one instruction.
      size == most_bytes ? std::memcpy(value, places.of_lane[lane], most_bytes)
                         : std::memcpy(value, places.of_lane[lane], size);
    });
  }

  void operator()(Warp& warp, Mask lanes) const {
    const Row<u32> sizes = warp.row<u32>(source_size);
    std::byte values_by_lane[warp_size * most_bytes] = {};
    for (Mask left = lanes; left != 0;) {
      const int first = std::countr_zero(left);
      const u32 size = sizes[first];
      if (size > to.size) {
        violate_in_lane(first, illegal_instruction,
                        {"a source of ", size, " bytes for a copy of ", to.size});
      }
      Mask alike = 0;
      for (int lane = 0; lane < warp_size; ++lane) alike |= Mask{sizes[lane] == size} << lane;
      if (size != 0) read(warp, alike & left, size, values_by_lane);
      left &= ~alike;
    }
    Places places;
    locate(to, warp, lanes, places);
    warp.block->shared.start_copy(places.shared, values_by_lane);
  }
};

Slot take_source_size(Statement& s, u32 size) {
  if (s.operands.size() == 3) return s.constant(32, size);
  s.expect_operands(4);
  if (s.operand(3).bits != 1) return s.source(3, 32);
  s.require(80, 75);
  const Slot source_size = s.temporary();
  s.map([size](bool ignores_source) { return ignores_source ? 0 : size; },
        {source_size, s.source(3, 1)});
  return source_size;
}

void copy(Statement& s) {
  const bool skips_first_cache = s.expect_any({".ca", ".cg"}) == 1;
  s.expect_any({".shared", ".shared::cta"});
  s.expect(".global");
  if (s.accept_any({".L2::64B", ".L2::128B", ".L2::256B"}) >= 0) s.require(80, 74);
  const u64 size = s.operand(2).kind == Operand::number ? s.operand(2).literal.bits : 0;
  if (size != most_bytes && (skips_first_cache || (size != 4 && size != 8))) {
    s.reject({skips_first_cache ? "copies 16 bytes" : "copies 4, 8 or 16 bytes"});
  }
  s.emit(AsyncCopy{decode_access(s, 0, Space::shared, Use::write, static_cast<int>(size)),
                   decode_access(s, 1, Space::global, Use::read, static_cast<int>(size)),
                   take_source_size(s, size)});
}

void commit(Statement& s) {
  s.expect_operands(0);
  s.emit([](Warp& warp, Mask lanes) { warp.block->shared.commit_copies(warp.index, lanes); });
}

void wait(Statement& s, u32 groups_left) {
  s.emit([groups_left](Warp& warp, Mask lanes) {
    warp.block->shared.await_copies(warp.index, lanes, groups_left);
  });
}

}  // namespace

bool decode_async_copy(Statement& s) {
  if (!s.is("cp") || !s.accept(".async")) return false;
  s.require(80, 70);
  if (s.accept(".commit_group")) {
    commit(s);
  } else if (s.accept(".wait_all")) {
    commit(s);
    wait(s, 0);
  } else if (s.accept(".wait_group")) {
    s.expect_operands(1);
    if (s.operand(0).kind != Operand::number) s.reject({"needs a constant number of groups"});
    wait(s, s.operand(0).literal.bits);
  } else {
    copy(s);
  }
  return true;
}

}  // namespace sim
