// The loop IR, in which kernels and entry functions are written: SSA values that are scalars or
// explicit vectors, and structured control flow with carried values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace brz::kir {

/// Integers have no sign: instructions do.
enum class Scalar : uint8_t { i1, i8, i16, i32, i64, f32, f64, ptr };

constexpr bool is_float(Scalar scalar) { return scalar == Scalar::f32 || scalar == Scalar::f64; }
int bit_width(Scalar scalar);

struct Type {
  Scalar scalar;
  int lanes = 1;
  friend bool operator==(const Type&, const Type&) = default;
};

enum class Opcode : uint8_t {
  constant,  // immediates: its bits, or for a float those of a double
  table,     // immediates: 64-bit words; gives their address
  iota,      // 0, 1, ... in the lanes
  splat,

  // On integers or floats. Integers wrap; `div`, `rem`, `lt` and `le` take them as signed.
  add,
  sub,
  mul,
  div,  // an integer divisor must not be 0, nor -1 with the lowest dividend
  eq,
  ne,  // true for NaN, unlike the other comparisons
  lt,
  le,
  select,

  // On integers. A shift must be by less than the width.
  rem,
  unsigned_div,
  unsigned_rem,
  unsigned_lt,
  unsigned_le,
  bit_and,
  bit_or,
  bit_xor,
  shl,
  shr,
  signed_shr,

  // On floats.
  mul_add,  // a * b + c, fused where the target can
  neg,
  abs,
  sqrt,
  floor,
  ceil,
  round,  // ties to even

  // Between any two number types, with integers taken as signed or not. A float that is out of an
  // integer's range gives a value that must not be used.
  convert,
  unsigned_convert,
  bitcast,  // also between i64 and ptr

  // Where the target has them. Between an f32 and the i16 bits of an f16, or with the immediate 1
  // of a bf16.
  from_float16,
  to_float16,  // rounds to nearest

  shuffle,  // immediates: a lane of the one or two operands for each lane of the result
  any,      // whether any lane is true

  offset,  // (address, count), immediates: bytes per count
  // These two have immediates: the address's alignment, where it is more than that of an element,
  // and for a load 1 if nothing writes the memory while the function runs.
  load,       // (address[, mask]); masked lanes give 0
  store,      // (address, value[, mask])
  gather,     // (address, positions)
  scatter,    // (address, positions, value[, mask])
  prefetch,   // (address), which need not be valid
  stack,      // immediates: bytes
  shared,     // immediates: bytes that a block of GPU threads has in common; 0 for its
              // function's dynamic shared memory
  call,       // (function, arguments...)
  intrinsic,  // (arguments...), name: LLVM's; any overloads are by the result and the last one
  ptx,        // (arguments...), name: an instruction, with $0, $1, ... for results and arguments

  // (begin, end, initial...), immediates: the step, and 1 if `begin` is known to be below `end`.
  // Its block takes the i64 position and the carried values, and yields the next ones.
  for_loop,
  // (condition, initial...). Its block takes the carried values, and yields the next condition and
  // the next values.
  while_loop,
  branch,     // (condition), with two blocks that yield its results
  return_if,  // (condition, status)
};

using Id = int32_t;

struct Block;

struct Instruction {
  Opcode opcode;
  std::vector<Id> operands;
  std::vector<int64_t> immediates;
  std::vector<Id> results;
  std::vector<Block> blocks;
  std::string name;
};

struct Block {
  std::vector<Id> arguments;
  std::vector<Instruction> instructions;
  std::vector<Id> yields;
};

/// Its body takes its arguments. On a CPU it yields an i32 status.
struct Function {
  std::vector<Type> types;  // by value
  Block body;
  // Of a GPU kernel.
  int block_threads = 0;
  int dynamic_shared_bytes = 0;
  int resident_blocks = 2;  // that must fit on a multiprocessor, which bounds a thread's registers
};

/// Equal functions have equal text.
std::string to_text(const Function& function);

}  // namespace brz::kir
