// PTX's types and state spaces, and declarations of variables.
#pragma once

#include "tests/sim/ptx/tokens.h"

namespace sim {

enum class Kind : u8 { untyped, unsigned_integer, signed_integer, ieee, bfloat, tf32, predicate };

struct Type {
  Kind kind = Kind::untyped;
  u8 bits = 0;  // of both halves, if it is a pair
  bool is_pair = false;

  bool is_float() const { return kind == Kind::ieee || kind == Kind::bfloat || kind == Kind::tf32; }
  bool is_signed() const { return kind == Kind::signed_integer; }
  int element_bits() const { return is_pair ? bits / 2 : bits; }
  bool is_half() const { return is_float() && element_bits() == 16; }
  bool operator==(const Type&) const = default;
};

inline constexpr Type f32_type = {Kind::ieee, 32};
inline constexpr Type f64_type = {Kind::ieee, 64};

enum class Space : u8 { generic, global, constant, shared, local, parameter };

// Both take the name with its dot.
std::optional<Type> type_named(std::string_view name);
std::optional<Space> space_named(std::string_view name);

struct Variable {
  std::string_view name;
  Type type;
  u32 alignment = 1;
  u32 size = 0;  // zero for an array with no length
};

// Reads what follows the state space, up to any initialiser.
Variable take_variable(Cursor& cursor);

}  // namespace sim
