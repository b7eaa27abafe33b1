// ld and st.
#include "tests/sim/instructions/addressing.h"
#include "tests/sim/instructions/instructions.h"
#include "tests/sim/machine/meter.h"

namespace sim {
namespace {

constexpr int most_elements = 8;
constexpr int most_bytes = 32;
constexpr int vector_bytes = 16;

struct Transfer {
  Access access;
  int count;
  std::array<Slot, most_elements> slots;
};

// Tiles are read 16 bytes at a time, which is faster in whole vectors that are then taken apart.
template <class T>
void load_vectors(const Transfer& load, const Places& places, Warp& warp, Mask lanes) {
  constexpr int count = vector_bytes / sizeof(T);
  T by_lane[warp_size][count];
  for (int lane = 0; lane < warp_size; ++lane) {
    std::memcpy(by_lane[lane], places.of_lane[lane], vector_bytes);
  }
  Cell<T> rows[count][warp_size];
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < count; ++i) rows[i][lane] = by_lane[lane][i];
  }
  for (int i = 0; i < count; ++i) warp.set(load.slots[i], rows[i], lanes);
}

template <class T>
void emit_load(Statement& s, const Transfer& load) {
  s.emit([load](Warp& warp, Mask lanes) {
    Places places;
    locate(load.access, warp, lanes, places);
    check_read(warp, places);
    if (warp.block->meter != nullptr && places.global.lanes != 0) {
      warp.block->meter->count_load(warp.index);
    }
    if constexpr (sizeof(T) >= 4) {
      if (load.access.size == vector_bytes) return load_vectors<T>(load, places, warp, lanes);
    }
    for (int i = 0; i < load.count; ++i) {
      warp.compute<T>(load.slots[i], lanes, [&](int lane) {
        return reinterpret_cast<const T*>(places.of_lane[lane])[i];
      });
    }
  });
}

template <class T>
void emit_store(Statement& s, const Transfer& store) {
  s.emit([store](Warp& warp, Mask lanes) {
    Places places;
    locate(store.access, warp, lanes, places);
    const int count = store.count;
    T by_lane[warp_size * most_elements];
    Mask changing = 0;
    for (int i = 0; i < count; ++i) {
      const Row<T> values = warp.row<T>(store.slots[i]);
      for_each_lane(lanes & ~places.shared.lanes, [&](int lane) {
        T& held = reinterpret_cast<T*>(places.of_lane[lane])[i];
        changing |= Mask{held != values[lane]} << lane;
        held = values[lane];
      });
      for_each_lane(places.shared.lanes,
                    [&](int lane) { by_lane[lane * count + i] = values[lane]; });
    }
    if (places.global.lanes != 0 && warp.block->races != nullptr) {
      warp.block->races->check_write(places.global, ~changing);
    }
    if (places.shared.lanes != 0) {
      warp.block->shared.write(places.shared, reinterpret_cast<const std::byte*>(by_lane));
    }
  });
}

Transfer take_transfer(Statement& s, Type type, Use use) {
  s.expect_operands(2);
  const Space space = s.take_space();
  const int count = 1 << (s.accept_any({".v2", ".v4", ".v8"}) + 1);
  const int size = count * type.bits / 8;
  if (type.bits == 1 || size > most_bytes || (count == 8 && type.bits != 32)) s.reject_as_unknown();
  if (size == most_bytes) {
    s.require(100, 88);
    if (space != Space::global && space != Space::generic) s.reject({"is too wide for its space"});
  }
  Access access = decode_access(s, use == Use::read ? 1 : 0, space, use, size);
  access.order = take_order(s, use);
  const bool may_be_read_only = use == Use::read && space == Space::global;
  if (may_be_read_only && access.order == Order::weak && s.accept(".nc")) {
    access.order = Order::read_only;
  }
  return {access, count};
}

void load(Statement& s) {
  const Type type = s.take_type();
  Transfer transfer = take_transfer(s, type, Use::read);
  const Operand* const results = s.elements(0, transfer.count);
  for (int i = 0; i < transfer.count; ++i)
    transfer.slots[i] = s.loose_destination(results[i], type.bits);
  switch (type.bits) {
    case 8: (type.is_signed() ? emit_load<s8> : emit_load<u8>)(s, transfer); break;
    case 16: (type.is_signed() ? emit_load<s16> : emit_load<u16>)(s, transfer); break;
    case 32: emit_load<u32>(s, transfer); break;
    default: emit_load<u64>(s, transfer);
  }
  for (int i = 0; i < transfer.count; ++i) s.widen(results[i], transfer.slots[i], type);
}

void store(Statement& s) {
  const Type type = s.take_type();
  Transfer transfer = take_transfer(s, type, Use::write);
  const Operand* const values = s.elements(1, transfer.count);
  for (int i = 0; i < transfer.count; ++i) transfer.slots[i] = s.loose_source(values[i], type.bits);
  switch (type.bits) {
    case 8: return emit_store<u8>(s, transfer);
    case 16: return emit_store<u16>(s, transfer);
    case 32: return emit_store<u32>(s, transfer);
    default: return emit_store<u64>(s, transfer);
  }
}

}  // namespace

bool decode_load_or_store(Statement& s) {
  if (s.is("ld") || s.is("ldu")) {
    load(s);
  } else if (s.is("st")) {
    store(s);
  } else if (s.is("prefetch") || s.is("prefetchu")) {
    s.ignore_starting_with(".");
  } else {
    return false;
  }
  return true;
}

}  // namespace sim
