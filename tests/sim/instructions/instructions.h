// The instruction set, by family.
#pragma once

#include "tests/sim/ptx/statement.h"

namespace sim {

// Emits the statement's instructions, or rejects it.
void decode(Statement& s);

// Each is false for an opcode that is not of its family.
bool decode_approximation(Statement& s);
bool decode_async_copy(Statement& s);
bool decode_atomic(Statement& s);
bool decode_bits(Statement& s);
bool decode_comparison(Statement& s);
bool decode_conversion(Statement& s);
bool decode_float(Statement& s);
bool decode_half(Statement& s);
bool decode_integer(Statement& s);
bool decode_load_or_store(Statement& s);
bool decode_matrix(Statement& s);
bool decode_move(Statement& s);
bool decode_synchronization(Statement& s);

// These call use(T()) with the C++ type that stands for an integer type of PTX.
template <class F>
void with_unsigned(const Statement& s, Type type, F use) {
  if (type.is_pair) s.reject_as_unknown();
  switch (type.bits) {
    case 16: return use(u16());
    case 32: return use(u32());
    case 64: return use(u64());
    default: s.reject_as_unknown();
  }
}

template <class F>
void with_integer(const Statement& s, Type type, F use) {
  with_unsigned(s, type, [&]<class T>(T) {
    if (type.is_signed()) return use(std::make_signed_t<T>());
    use(T());
  });
}

}  // namespace sim
