#include "tests/sim/ptx/declarations.h"

#include <bit>

namespace sim {

std::optional<Type> type_named(std::string_view name) {
  using enum Kind;
  static constexpr std::pair<std::string_view, Type> types[] = {
      {".b32", {untyped, 32}},
      {".b64", {untyped, 64}},
      {".f32", {ieee, 32}},
      {".s32", {signed_integer, 32}},
      {".s64", {signed_integer, 64}},
      {".u32", {unsigned_integer, 32}},
      {".u64", {unsigned_integer, 64}},
      {".pred", {predicate, 1}},
      {".b8", {untyped, 8}},
      {".b16", {untyped, 16}},
      {".s8", {signed_integer, 8}},
      {".s16", {signed_integer, 16}},
      {".u8", {unsigned_integer, 8}},
      {".u16", {unsigned_integer, 16}},
      {".f16", {ieee, 16}},
      {".f64", {ieee, 64}},
      {".bf16", {bfloat, 16}},
      {".tf32", {tf32, 32}},
      {".f16x2", {ieee, 32, true}},
      {".bf16x2", {bfloat, 32, true}},
      {".f32x2", {ieee, 64, true}},
      {".s16x2", {signed_integer, 32, true}},
      {".u16x2", {unsigned_integer, 32, true}},
  };
  for (const auto& [known, type] : types) {
    if (known == name) return type;
  }
  return std::nullopt;
}

std::optional<Space> space_named(std::string_view name) {
  if (name == ".global") return Space::global;
  if (name == ".shared" || name == ".shared::cta") return Space::shared;
  if (name == ".param" || name == ".param::entry" || name == ".param::func")
    return Space::parameter;
  if (name == ".local") return Space::local;
  if (name == ".const") return Space::constant;
  return std::nullopt;
}

Variable take_variable(Cursor& cursor) {
  Variable variable;
  u64 size = 1;
  while (cursor.at_directive()) {
    const std::string_view word = cursor.take();
    if (word == ".align") {
      variable.alignment = cursor.take_count();
    } else if (word == ".ptr") {  // what follows describes the pointee
      if (space_named(cursor.peek())) cursor.take();
      if (cursor.accept(".align")) cursor.take_count();
    } else if (word == ".v2" || word == ".v4") {
      size = word[2] - '0';
    } else if (const auto type = type_named(word)) {
      variable.type = *type;
    } else {
      cursor.reject({"unknown attribute '", word, "'"});
    }
  }
  variable.name = cursor.take_name();
  if (variable.type.bits < 8)
    cursor.reject({"'", variable.name, "' has no type that memory holds"});
  if (!std::has_single_bit(variable.alignment)) cursor.reject({"an alignment is not a power of 2"});
  size *= variable.type.bits / 8;
  variable.alignment = std::max(variable.alignment, static_cast<u32>(size));
  while (cursor.accept("[")) {
    size *= cursor.peek() == "]" ? 0 : cursor.take_count();
    if (size >> 31 != 0) cursor.reject({"'", variable.name, "' is too large"});
    cursor.expect("]");
  }
  variable.size = static_cast<u32>(size);
  return variable;
}

}  // namespace sim
