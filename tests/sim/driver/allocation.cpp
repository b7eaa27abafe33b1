// Allocating device memory, and allocating or pinning host memory.
#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

void require_bytes(std::size_t size) {
  if (size == 0) violate(invalid_value, {"an allocation of zero bytes"});
}

int allocate_on_host(const char* function, void** data, std::size_t size) {
  return call(function, Call::work, [&](Driver& driver) {
    void*& result = required(data);
    const int device = driver.current_device().index;
    require_bytes(size);
    driver.captures.check_unsafe_call();
    result = driver.memory.allocate_on_host(device, size).data;
  });
}

int release(const char* function, u64 address, Origin origin) {
  return call(function, Call::release, [&](Driver& driver) {
    driver.current_device();
    const Allocation* const found = driver.memory.find(address);
    if (found == nullptr || found->address != address || found->origin != origin) {
      violate(origin == Origin::registered ? host_memory_not_registered : invalid_value,
              {Piece::hex(address), " is not the start of an allocation of this kind"});
    }
    if (found->data == nullptr) violate(invalid_value, {Piece::hex(address), " was freed already"});
    if (!found->is_on_host()) driver.require_current(found->device, "memory");
    driver.release_unused(address, "memory", [&] { driver.memory.free(address); });
  });
}

}  // namespace

int cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const u64 used = driver.memory.bytes_used_on(driver.current_device().index);
    required(free_bytes) = driver.config.memory_per_device - used;
    required(total_bytes) = driver.config.memory_per_device;
  });
}

int cuMemAlloc_v2(CUdeviceptr* address, std::size_t size) {
  return call(__func__, Call::work, [&](Driver& driver) {
    CUdeviceptr& result = required(address);
    const int device = driver.current_device().index;
    require_bytes(size);
    result = driver.allocate(device, size, Origin::allocated).address;
    ++driver.totals.allocations;
  });
}

int cuMemFree_v2(CUdeviceptr address) { return release(__func__, address, Origin::allocated); }

int cuMemAllocHost_v2(void** data, std::size_t size) {
  return allocate_on_host(__func__, data, size);
}

int cuMemHostAlloc(void** data, std::size_t size, unsigned /*flags*/) {
  return allocate_on_host(__func__, data, size);
}

int cuMemFreeHost(void* data) {
  return release(__func__, reinterpret_cast<u64>(data), Origin::host_allocated);
}

int cuMemHostRegister_v2(void* data, std::size_t size, unsigned /*flags*/) {
  return call(__func__, Call::work, [&](Driver& driver) {
    const int device = driver.current_device().index;
    required(static_cast<char*>(data));
    require_bytes(size);
    driver.captures.check_unsafe_call();
    if (driver.memory.overlaps_pinned(reinterpret_cast<u64>(data), size)) {
      violate(host_memory_already_registered, {"some of the range is pinned already"});
    }
    driver.memory.register_on_host(device, data, size);
  });
}

int cuMemHostUnregister(void* data) {
  return release(__func__, reinterpret_cast<u64>(data), Origin::registered);
}

int cuPointerGetAttribute(void* value, int attribute, CUdeviceptr address) {
  return call(__func__, Call::query, [&](Driver& driver) {
    const auto answer = [value]<class T>(T given) { required(static_cast<T*>(value)) = given; };
    const Allocation* const found = driver.memory.find(address);
    // This is how a caller learns that memory is not CUDA's, so it is no violation.
    if (found == nullptr || found->data == nullptr || !found->holds(address, 1)) {
      decline(invalid_value);
    }
    switch (attribute) {
      case 1: return answer(driver.device(found->device).context);
      case 2: return answer(found->is_on_host() ? 1U : 2U);  // the type of memory
      case 3: return answer(address);                        // as kernels see it
      case 4: return found->is_on_host() ? answer(address) : decline(invalid_value);
      case 8: return answer(0U);  // is managed
      case 9: return answer(found->device);
      case 11: return answer(found->address);
      case 12: return answer(found->size);
      default: violate(invalid_value, {"pointer attribute ", attribute, " is not simulated"});
    }
  });
}
