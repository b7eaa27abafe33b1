// atom and red.
#include "tests/sim/instructions/addressing.h"
#include "tests/sim/instructions/formats.h"
#include "tests/sim/instructions/instructions.h"

namespace sim {
namespace {

enum class Update : u8 {
  add,
  min,
  max,
  increment,
  decrement,
  both,
  either,
  differ,
  exchange,
  swap_if
};

u64 float_sum(Type type, u64 a, u64 b, bool is_global) {
  if (type == f64_type)
    return std::bit_cast<u64>(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  const Format format = format_of(type);
  if (type == f32_type) {
    const auto kept = [&](float value) { return is_global ? flushed(value) : value; };
    const auto read = [&](u64 bits) { return kept(std::bit_cast<float>(static_cast<u32>(bits))); };
    return std::bit_cast<u32>(canonical(kept(read(a) + read(b))));
  }
  u64 sums = 0;
  for (int shift = 0; shift < type.bits; shift += 16) {
    sums |= round_to(format, value_of(a >> shift, format) + value_of(b >> shift, format)) << shift;
  }
  return sums;
}

template <class T>
T updated(Update update, Type type, T old, T b, T c, bool is_global) {
  using Signed = std::make_signed_t<T>;
  const bool is_less =
      type.is_signed() ? static_cast<Signed>(old) < static_cast<Signed>(b) : old < b;
  switch (update) {
    case Update::add: return type.is_float() ? float_sum(type, old, b, is_global) : old + b;
    case Update::min: return is_less ? old : b;
    case Update::max: return is_less ? b : old;
    case Update::increment: return old >= b ? 0 : old + 1;
    case Update::decrement: return old == 0 || old > b ? b : old - 1;
    case Update::both: return old & b;
    case Update::either: return old | b;
    case Update::differ: return old ^ b;
    case Update::exchange: return b;
    default: return old == b ? c : old;
  }
}

}  // namespace

bool decode_atomic(Statement& s) {
  if (!s.is("atom") && !s.is("red")) return false;
  if (s.is("red")) s.operands.insert(s.operands.begin(), Operand{.kind = Operand::sink});
  const Type type = s.take_type();
  const auto update = static_cast<Update>(s.expect_any(
      {".add", ".min", ".max", ".inc", ".dec", ".and", ".or", ".xor", ".exch", ".cas"}));
  if ((type.is_float() && update != Update::add) || (type.is_pair && !type.is_half()) ||
      (type.bits == 16 && !type.is_half() && update != Update::swap_if)) {
    s.reject_as_unknown();
  }
  if (type.is_half()) s.expect(".noftz");
  if (type.bits == 16) s.require(70, 63);
  if (type.kind == Kind::bfloat) s.require(90, 78);
  if (type == f64_type) s.require(60, 50);
  s.expect_operands(update == Update::swap_if ? 4 : 3);
  Access access = decode_access(s, 1, s.take_space(), Use::atomic, type.bits / 8);
  access.order = take_order(s, Use::atomic);
  const bool returns_old_value = s.is("atom");
  const Slot b = s.source(2, type.bits);
  const Slot c = update == Update::swap_if ? s.source(3, type.bits) : b;
  const Slot result = s.destination(0, type.bits);

  with_unsigned(s, {Kind::untyped, type.bits}, [&]<class T>(T) {
    s.emit([=](Warp& warp, Mask lanes) {
      Places places;
      locate(access, warp, lanes, places);
      if (places.shared.lanes != 0) warp.block->shared.check_atomic(places.shared);
      if (places.global.lanes != 0 && warp.block->races != nullptr) {
        warp.block->races->check_atomic(places.global, returns_old_value);
      }
      Cell<T> olds[warp_size] = {};
      for_each_lane(lanes, [&](int lane) {
        T& held = *reinterpret_cast<T*>(places.of_lane[lane]);
        olds[lane] = held;
        held = updated<T>(update, type, held, warp.row<T>(b)[lane], warp.row<T>(c)[lane],
                          !has_lane(places.shared.lanes, lane));
      });
      warp.set(result, olds, lanes);
    });
  });
  return true;
}

}  // namespace sim
