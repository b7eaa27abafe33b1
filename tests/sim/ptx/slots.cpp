#include "tests/sim/ptx/slots.h"

#include "tests/sim/ptx/declarations.h"

namespace sim {

u32 Slots::bytes_for(int bits) {
  if (bits == 1) return sizeof(Mask);
  return warp_size * (bits == 64 ? sizeof(u64) : sizeof(u32));
}

Slot Slots::add(int bits, u32 count) {
  const Slot first = round_up(kernel_.register_bytes, bits == 1 ? sizeof(Mask) : 64);
  kernel_.register_bytes = first + count * bytes_for(bits);
  return first;
}

Slot Slots::constant(int bits, u64 value) {
  if (bits == 1) value = value != 0 ? all_lanes : 0;
  const auto [place, is_new] = constants_.try_emplace({bytes_for(bits), value});
  if (is_new) {
    place->second = add(bits);
    kernel_.constants.push_back({place->second, bits, value});
  }
  return place->second;
}

Slot Slots::special(Special kind, int axis) {
  for (const SpecialRegister& known : kernel_.specials) {
    if (known.kind == kind && known.axis == axis) return known.slot;
  }
  kernel_.specials.push_back({kind, axis, add(32)});
  return kernel_.specials.back().slot;
}

Slot Slots::carry() { return carry_; }

Slot Slots::temporary(std::size_t number) {
  while (temporaries_.size() <= number) temporaries_.push_back(add(64));
  return temporaries_[number];
}

}  // namespace sim
