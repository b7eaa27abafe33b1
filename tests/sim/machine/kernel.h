// A decoded kernel, ready to execute.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace sim {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

inline u32 round_up(u32 value, u32 multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

inline constexpr int warp_size = 32;

// One bit for each lane.
using Mask = u32;
inline constexpr Mask all_lanes = ~Mask{0};

// Where a value lies in a warp's register file, in bytes. A predicate is one Mask. Anything else
// is a row with a cell for each lane: u64 for 64-bit values, and u32 for narrower ones.
using Slot = u32;

struct Warp;

enum class Flow : u8 {
  next,
  branch,          // to `target`
  indexed_branch,  // over as many instructions as slot `target` says
  exit,
  barrier,          // number `target`
  aligned_barrier,  // likewise, and all threads must be at this very instruction
  collective,       // runs once the lanes named in slot `target` are all here
};

// What an instruction counts as. Only the first of a statement's instructions counts.
enum class Work : u8 { continued, other, fma, mma };

// One step for a whole warp. A PTX statement becomes one or a few.
struct Instruction {
  void (*run)(const Instruction&, Warp&, Mask) = nullptr;
  Slot guard = 0;
  Mask guard_flip = 0;
  u32 target = 0;
  Flow flow = Flow::next;
  Work work = Work::continued;
  bool is_plain = false;                  // has no guard, and goes on to the next
  alignas(8) std::byte closure[64] = {};  // what `run` needs: slots and modifiers
  int line = 0;
};

struct Constant {
  Slot slot;
  int bits;
  u64 value;
};

enum class Special : u8 {
  thread_index,
  block_size,
  block_index,
  grid_size,
  lane,
  warp,
  lanes_equal,
  lanes_below,
  lanes_up_to,
  lanes_above,
  lanes_from,
  dynamic_shared_size,
};

struct SpecialRegister {
  Special kind;
  int axis;
  Slot slot;
};

struct Extent {
  u32 offset;
  u32 size;
};

using Dimensions = std::array<u32, 3>;

inline u64 volume(const Dimensions& sizes) { return u64{sizes[0]} * sizes[1] * sizes[2]; }
std::string to_string(const Dimensions& sizes);

// Dynamic shared memory lies above all static variables and the gaps between them.
inline constexpr u32 dynamic_shared_offset = 1 << 16;

struct Kernel {
  std::string name;
  std::shared_ptr<const std::string> source;
  std::vector<Instruction> code;
  bool has_barrier = false;

  u32 register_bytes = 0;
  std::vector<Constant> constants;
  std::vector<SpecialRegister> specials;

  std::vector<Extent> parameters;
  u32 parameter_bytes = 0;
  std::vector<Extent> shared_variables;
  u32 shared_bytes = 0;
  u32 local_bytes = 0;
  /// From one lane's local memory to the next, so that each is aligned.
  std::size_t local_stride() const { return round_up(local_bytes, alignof(u64)); }

  Dimensions max_block = {};       // .maxntid, or zeros
  Dimensions required_block = {};  // .reqntid, or zeros
  u32 max_registers = 0;           // .maxnreg, or zero
};

}  // namespace sim
