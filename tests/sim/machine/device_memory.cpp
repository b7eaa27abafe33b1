#include "tests/sim/machine/device_memory.h"

#include <algorithm>
#include <cstdlib>

#include "tests/sim/error.h"

namespace sim {
namespace {

constexpr u64 first_address = u64{0x80} << 48;
constexpr int spacing_bits = 36;
// Aligned to 256 bytes and no more, and just below a carry that 32-bit arithmetic would lose.
constexpr u64 start_in_spacing = (u64{1} << 34) - 256;
constexpr u64 largest_size = u64{1} << 35;

std::byte* poisoned_bytes(u64 size) {
  constexpr u64 alignment = 256;
  if (size > largest_size) decline(out_of_memory);
  void* data = std::aligned_alloc(alignment, (size / alignment + 1) * alignment);
  if (data == nullptr) decline(out_of_memory);
  poison(static_cast<std::byte*>(data), size);
  return static_cast<std::byte*>(data);
}

}  // namespace

void poison(std::byte* data, std::size_t size) {
  std::fill_n(reinterpret_cast<u16*>(data), size / 2, u16{0x7FFB});
  if (size % 2 != 0) data[size - 1] = std::byte{0xFB};
}

bool DeviceMemory::is_device_address(u64 address) { return address >= first_address; }

Allocation DeviceMemory::allocate(int device, u64 size, Origin origin) {
  const u64 address = first_address + (u64{on_devices_.size()} << spacing_bits) + start_in_spacing;
  on_devices_.push_back({address, size, poisoned_bytes(size), device, origin});
  bytes_used_[device] += size;
  return on_devices_.back();
}

Allocation DeviceMemory::allocate_on_host(int device, u64 size) {
  std::byte* data = poisoned_bytes(size);
  const auto address = reinterpret_cast<u64>(data);
  return pinned_[address] = {address, size, data, device, Origin::host_allocated};
}

void DeviceMemory::register_on_host(int device, void* data, u64 size) {
  const auto address = reinterpret_cast<u64>(data);
  pinned_[address] = {address, size, static_cast<std::byte*>(data), device, Origin::registered};
}

void DeviceMemory::free(u64 address) {
  if (is_device_address(address)) {
    Allocation& allocation = on_devices_[(address - first_address) >> spacing_bits];
    std::free(allocation.data);
    allocation.data = nullptr;
    bytes_used_[allocation.device] -= allocation.size;
    return;
  }
  const Allocation& allocation = pinned_.at(address);
  if (allocation.origin == Origin::host_allocated) std::free(allocation.data);
  pinned_.erase(address);
}

int DeviceMemory::free_all_of(int device) {
  int count = 0;
  for (const Allocation& allocation : live_allocations()) {
    if (allocation.device != device) continue;
    free(allocation.address);
    ++count;
  }
  return count;
}

const Allocation* DeviceMemory::find(u64 address) const {
  if (is_device_address(address)) {
    const u64 index = (address - first_address) >> spacing_bits;
    return index < on_devices_.size() ? &on_devices_[index] : nullptr;
  }
  const auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return nullptr;
  const Allocation& before = std::prev(after)->second;
  return before.holds(address, 1) ? &before : nullptr;
}

bool DeviceMemory::overlaps_pinned(u64 address, u64 size) const {
  const auto next = pinned_.lower_bound(address);
  return find(address) != nullptr || (next != pinned_.end() && next->first - address < size);
}

const Allocation& DeviceMemory::require(u64 address, u64 size, int code, const char* action,
                                        int lane) const {
  const Allocation* found = find(address);
  if (found != nullptr && found->data != nullptr && found->holds(address, size)) return *found;
  const std::string access = text({action, " of ", size, " bytes at ", Piece::hex(address)});
  if (found == nullptr) violate_in_lane(lane, code, {access, ", which is not device memory"});
  const std::string place =
      text({"offset ", address - found->address, " of an allocation of ", found->size, " bytes"});
  if (found->data == nullptr) violate_in_lane(lane, code, {access, ": ", place, " that was freed"});
  violate_in_lane(lane, code, {access, " is out of range: ", place});
}

u64 DeviceMemory::bytes_used_on(int device) const {
  const auto used = bytes_used_.find(device);
  return used == bytes_used_.end() ? 0 : used->second;
}

std::vector<Allocation> DeviceMemory::live_allocations() const {
  std::vector<Allocation> live;
  for (const Allocation& allocation : on_devices_) {
    if (allocation.data != nullptr) live.push_back(allocation);
  }
  for (const auto& [address, allocation] : pinned_) live.push_back(allocation);
  return live;
}

}  // namespace sim
