// Moves, with packing and unpacking, and conversions between address spaces.
#include "tests/sim/instructions/instructions.h"
#include "tests/sim/machine/device_memory.h"

namespace sim {
namespace {

int bits_of_part(const Statement& s, const Operand& vector, int bits) {
  const auto count = static_cast<int>(vector.parts.size());
  if ((count != 2 && count != 4) || bits / count < 8) s.reject({"cannot have ", count, " parts"});
  return bits / count;
}

void pack(Statement& s, int bits) {
  const std::vector<Operand>& parts = s.operand(1).parts;
  const int width = bits_of_part(s, s.operand(1), bits);
  const Slot result = s.destination(0, bits);
  std::array<Slot, 4> from;
  for (std::size_t i = 0; i < 4; ++i) {
    from[i] = i < parts.size() ? s.source(parts[i], width) : s.constant(32, 0);
  }
  const auto emit = [&]<class T>(T) {
    const T mask = (T{1} << width) - 1;
    if (parts.size() == 2) {
      return s.map([=](u32 a, u32 b) { return (a & mask) | T{b} << width; },
                   {result, from[0], from[1]});
    }
    s.map(
        [=](u32 a, u32 b, u32 c, u32 d) {
          return (a & mask) | (b & mask) << width | (c & mask) << 2 * width | T{d} << 3 * width;
        },
        {result, from[0], from[1], from[2], from[3]});
  };
  bits == 64 ? emit(u64()) : emit(u32());
}

void unpack(Statement& s, int bits) {
  const int width = bits_of_part(s, s.operand(0), bits);
  const Slot whole = s.source(1, bits);
  int shift = 0;
  for (const Operand& part : s.operand(0).parts) {
    const std::array slots = {s.destination(part, width), whole};
    if (bits == 64) {
      s.map([shift](u64 value) { return static_cast<u32>(value >> shift); }, slots);
    } else {
      s.map([shift](u32 value) { return value >> shift; }, slots);
    }
    shift += width;
  }
}

void move(Statement& s) {
  const Type type = s.take_type();
  s.expect_operands(2);
  if (s.operand(0).kind == Operand::vector) return unpack(s, type.bits);
  if (s.operand(1).kind == Operand::vector) return pack(s, type.bits);
  s.copy(s.destination(0, type.bits), s.source(1, type.bits), type.bits);
}

u64 take_window(Statement& s) {
  switch (s.take_space()) {
    case Space::shared: return shared_window;
    case Space::local: return local_window;
    case Space::parameter: return parameter_window;
    case Space::generic: s.reject({"lacks a state space"});
    default: return 0;
  }
}

void convert_address(Statement& s) {
  const u64 window = take_window(s);
  s.expect(".u64");
  s.map([offset = s.accept(".to") ? -window : window](u64 address) { return address + offset; });
}

void test_space(Statement& s) {
  s.map([window = take_window(s)](u64 address) {
    const bool is_in_a_window =
        address >= shared_window && !DeviceMemory::is_device_address(address);
    return window == 0 ? !is_in_a_window : address >> 32 == window >> 32;
  });
}

}  // namespace

bool decode_move(Statement& s) {
  if (s.is("mov")) {
    move(s);
  } else if (s.is("cvta")) {
    convert_address(s);
  } else if (s.is("isspacep")) {
    test_space(s);
  } else {
    return false;
  }
  return true;
}

}  // namespace sim
