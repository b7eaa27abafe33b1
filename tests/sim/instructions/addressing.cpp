#include "tests/sim/instructions/addressing.h"

#include "tests/sim/machine/device_memory.h"
#include "tests/sim/machine/meter.h"

namespace sim {
namespace {

// A stretch of addresses that are all good for an access.
struct Region {
  Space space;
  u64 address;
  u64 size;
  std::byte* data;
};

const char* name_of(Use use) {
  constexpr const char* names[] = {"read", "write", "atomic update"};
  return names[static_cast<int>(use)];
}

Region global_region(const Access& access, const Warp& warp, u64 address, int lane) {
  const Launch& launch = warp.block->launch;
  const char* const action = name_of(access.use);
  const Allocation& found =
      warp.block->global.require(address, access.size, illegal_address, action, lane);
  if (!found.is_on_host() && found.device != launch.device &&
      (launch.peers >> found.device & 1) == 0) {
    violate_in_lane(lane, illegal_address,
                    {action, " of memory on device ", found.device, " from device ", launch.device,
                     " without peer access"});
  }
  const bool is_constant = found.origin == Origin::module_constant;
  if (is_constant && access.use != Use::read) {
    violate_in_lane(lane, illegal_address, {action, " of constant memory"});
  }
  if (access.space != Space::generic && is_constant != (access.space == Space::constant)) {
    violate_in_lane(lane, invalid_address_space, {action, " confuses global and constant memory"});
  }
  return {is_constant ? Space::constant : Space::global, found.address, found.size, found.data};
}

Region region_at(const Access& access, const Warp& warp, u64 address, int lane) {
  Space space = access.space;
  u64 window = 0;
  if (space == Space::generic) {
    window = address >> 32 << 32;
    if (window == shared_window) space = Space::shared;
    if (window == local_window) space = Space::local;
    if (window == parameter_window) space = Space::parameter;
  }
  Launch& launch = warp.block->launch;
  Region region = {space, window};
  const char* name = "shared";
  if (space == Space::shared) {
    region.size = warp.block->shared.size();
    region.data = warp.block->shared.data();
  } else if (space == Space::local) {
    name = "local";
    region.size = launch.kernel->local_bytes;
    region.data = warp.local_memory;
  } else if (space == Space::parameter) {
    name = "parameter";
    region.size = launch.parameters.size();
    region.data = launch.parameters.data();
  } else {
    return global_region(access, warp, address, lane);
  }
  if (region.size < access.size || address - window > region.size - access.size) {
    violate_in_lane(lane, illegal_address,
                    {name_of(access.use), " of ", access.size, " bytes at ", name, " address ",
                     address - window, " is out of range"});
  }
  if ((space == Space::parameter && access.use != Use::read) ||
      (space == Space::local && access.use == Use::atomic)) {
    violate_in_lane(lane, invalid_address_space, {name_of(access.use), " of ", name, " memory"});
  }
  return region;
}

void locate_one_by_one(const Access& access, const Warp& warp, Mask lanes, u32 alignment,
                       Places& places) {
  SharedAccess& shared = places.shared;
  for_each_lane(lanes, [&](int lane) {
    const u64 address = places.global.addresses[lane];
    const Region region = region_at(access, warp, address, lane);
    if (address % alignment != 0) {
      violate_in_lane(lane, misaligned_address,
                      {"misaligned ", name_of(access.use), " of ", alignment, " bytes at ",
                       Piece::hex(address)});
    }
    const u64 offset = address - region.address;
    places.of_lane[lane] =
        region.data + offset +
        (region.space == Space::local ? lane * warp.block->launch.kernel->local_stride() : 0);
    if (region.space == Space::global) places.global.lanes |= Mask{1} << lane;
    if (region.space != Space::shared) return;
    shared.lanes |= Mask{1} << lane;
    shared.offsets[lane] = static_cast<u32>(offset);
  });
  for_each_lane(~lanes,
                [&](int lane) { places.of_lane[lane] = places.of_lane[std::countr_zero(lanes)]; });
  if (shared.lanes == 0) return;
  for_each_lane(~shared.lanes, [&](int lane) {
    shared.offsets[lane] = shared.offsets[std::countr_zero(shared.lanes)];
  });
}

void find_places(const Access& access, Warp& warp, Mask lanes, u32 alignment, Places& places) {
  u64(&addresses)[warp_size] = places.global.addresses;
  const u64 offset = access.offset;
  if (access.has_wide_base) {
    const Row<u64> base = warp.row<u64>(access.base);
    for (int lane = 0; lane < warp_size; ++lane) addresses[lane] = base[lane] + offset;
  } else {
    const Row<u32> base = warp.row<u32>(access.base);
    for (int lane = 0; lane < warp_size; ++lane)
      addresses[lane] = static_cast<u32>(base[lane] + offset);
  }
  const int first = std::countr_zero(lanes);
  for_each_lane(~lanes, [&](int lane) { addresses[lane] = addresses[first]; });
  places.shared.lanes = places.global.lanes = 0;
  places.shared.size = places.global.size = access.size;
  places.shared.warp = places.global.warp = warp.index;
  places.global.order = access.order;

  // Nearly always, all lanes are in the first one's region.
  const Region region = region_at(access, warp, addresses[first], first);
  const u64 last_offset = region.size - access.size;
  u64 all_bits = 0;
  u64 overflows = 0;  // in its top bit
  for (const u64 address : addresses) {
    all_bits |= address;
    overflows |= (address - region.address) | (last_offset - (address - region.address));
  }
  if ((all_bits & (alignment - 1)) != 0 || overflows >> 63 != 0 || region.space == Space::local) {
    return locate_one_by_one(access, warp, lanes, alignment, places);
  }
  for (int lane = 0; lane < warp_size; ++lane) {
    places.of_lane[lane] = region.data + (addresses[lane] - region.address);
  }
  if (region.space == Space::global) places.global.lanes = lanes;
  if (region.space != Space::shared) return;
  places.shared.lanes = lanes;
  for (int lane = 0; lane < warp_size; ++lane) {
    places.shared.offsets[lane] = static_cast<u32>(addresses[lane]);
  }
}

}  // namespace

Access decode_access(Statement& s, std::size_t operand, Space space, Use use, int size) {
  const Operand& address = s.operand(operand);
  if (address.kind != Operand::address) s.reject({"needs an address as operand ", operand + 1});
  const Operand& base = address.parts[0];
  u64 offset = address.literal.bits;
  if (base.kind == Operand::symbol) {
    const bool is_argument_of_call = space == Space::parameter && base.space == Space::local;
    if (space != base.space && space != Space::generic && !is_argument_of_call) {
      s.reject({"names a variable of another state space"});
    }
    space = base.space;
  }
  if (use != Use::read && (space == Space::constant || space == Space::parameter)) {
    s.reject({"writes to memory that is read-only"});
  }
  const bool is_register = base.kind == Operand::in_register;
  const bool is_wide = !is_register || base.bits != 32;
  if (!is_wide && (space == Space::generic || space == Space::global)) {
    s.reject({"needs a 64-bit address"});
  }
  if (!is_register) offset += base.literal.bits;
  return {offset,  is_register ? s.source(base, is_wide ? 64 : 32) : s.constant(64, 0),
          is_wide, space,
          use,     static_cast<u8>(size)};
}

Order take_order(Statement& s, Use use) {
  const bool is_volatile = s.accept_any({".weak", ".volatile"}) == 1;
  Order order = is_volatile || use == Use::atomic ? Order::relaxed : Order::weak;
  const int named = s.accept_any({".relaxed", ".acquire", ".release", ".acq_rel"});
  if (named >= 0) {
    s.require(70, 60);
    order = static_cast<Order>(static_cast<int>(Order::relaxed) + named);
  }
  s.accept_any({".cta", ".gpu", ".sys"});
  s.accept_any({".ca", ".cg", ".cs", ".lu", ".cv", ".wb", ".wt"});
  s.ignore_starting_with(".L1::");
  s.ignore_starting_with(".L2::");
  return order;
}

void locate(const Access& access, Warp& warp, Mask lanes, Places& places) {
  locate_part(access, access.size, warp, lanes, places);
}

void locate_part(const Access& access, u32 size, Warp& warp, Mask lanes, Places& places) {
  Access part = access;
  part.size = static_cast<u8>(size);
  find_places(part, warp, lanes, access.size, places);
  Meter* const meter = warp.block->meter;
  if (meter == nullptr) return;
  if (places.shared.lanes != 0) meter->count_request(places.shared);
  if (places.global.lanes != 0) meter->count_request(places.global);
}

void check_read(Warp& warp, const Places& places) {
  const Block& block = *warp.block;
  if (places.shared.lanes != 0) block.shared.check_read(places.shared);
  if (places.global.lanes != 0 && block.races != nullptr) block.races->check_read(places.global);
}

}  // namespace sim
