// The memory of all devices, and the host memory that is pinned for them.
#pragma once

#include <map>

#include "tests/sim/machine/kernel.h"

namespace sim {

// Where the other address spaces appear in the generic one.
inline constexpr u64 shared_window = u64{0x41} << 48;
inline constexpr u64 local_window = u64{0x42} << 48;
inline constexpr u64 parameter_window = u64{0x43} << 48;

// Writes bytes that read as NaN in every floating type, and as a huge integer.
void poison(std::byte* data, std::size_t size);

enum class Origin : u8 { allocated, module_global, module_constant, host_allocated, registered };

struct Allocation {
  u64 address = 0;
  u64 size = 0;
  std::byte* data = nullptr;  // null once freed
  int device = 0;
  Origin origin = Origin::allocated;

  bool holds(u64 start, u64 length) const {
    return start >= address && length <= size && start - address <= size - length;
  }
  bool is_on_host() const { return origin >= Origin::host_allocated; }
  std::byte* at(u64 start) const { return data + (start - address); }
};

// Device addresses are not valid on the host and are never reused, and allocations lie gigabytes
// apart, so a stray address still tells which allocation it strayed from.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  static bool is_device_address(u64 address);

  Allocation allocate(int device, u64 size, Origin origin);
  Allocation allocate_on_host(int device, u64 size);
  void register_on_host(int device, void* data, u64 size);
  void free(u64 address);
  int free_all_of(int device);  // says how many there were

  // The device allocation nearest to the address, freed or not, or the pinned one that holds it.
  const Allocation* find(u64 address) const;
  bool overlaps_pinned(u64 address, u64 size) const;

  // The live allocation that holds the range. Otherwise a violation with `code` that says why not.
  const Allocation& require(u64 address, u64 size, int code, const char* action,
                            int lane = -1) const;

  u64 bytes_used_on(int device) const;
  std::vector<Allocation> live_allocations() const;

 private:
  std::vector<Allocation> on_devices_;
  std::map<u64, Allocation> pinned_;
  std::map<int, u64> bytes_used_;
};

}  // namespace sim
