// Initialisation, the names of errors, and what devices say of themselves.
#include <cstdio>

#include "tests/sim/driver/driver.h"

using namespace sim;

namespace {

int describe(const char* function, const char* found, const char** words) {
  if (words != nullptr) *words = nullptr;
  return call(function, Call::setup, [&](Driver&) {
    if (found == nullptr) decline(invalid_value);
    required(words) = found;
  });
}

// Those of a V100, T4, A100, A40, L40S, H100, B200 and RTX 5090.
int typical_processors(int sm) {
  if (sm < 80) return sm == 75 ? 40 : 80;
  if (sm < 89) return sm == 80 ? 108 : 84;
  if (sm < 100) return sm == 89 ? 142 : 132;
  return sm < 120 ? 148 : 170;
}

int attribute_of(const Device& device, int processors, int attribute) {
  const bool is_for_data_centers = device.sm == 70 || device.most_shared_bytes() > 99 * 1024;
  const int other_threads = device.sm == 75 ? 1024 : 1536;
  switch (attribute) {
    case 1: return 1024;  // threads per block
    case 2:               // a block's x, y and z
    case 3: return 1024;
    case 4: return 64;
    case 5: return 0x7FFFFFFF;  // a grid's x, y and z
    case 6:
    case 7: return 65535;
    case 8: return 48 * 1024;  // shared memory per block
    case 9: return 64 * 1024;  // constant memory
    case 10: return warp_size;
    case 12: return 65536;    // registers per block
    case 13: return 1000000;  // clock, in kHz
    case 16: return processors != 0 ? processors : typical_processors(device.sm);
    case 17:                       // has a watchdog
    case 18: return 0;             // is integrated
    case 19: return 1;             // can map host memory
    case 20: return 0;             // compute mode
    case 31: return 1;             // runs kernels concurrently
    case 32: return 0;             // has ECC
    case 33: return device.index;  // PCI bus and device
    case 34: return 0;
    case 36: return 1000000;                                     // memory clock, in kHz
    case 37: return 256;                                         // memory bus, in bits
    case 38: return 4 << 20;                                     // L2 cache
    case 39: return is_for_data_centers ? 2048 : other_threads;  // threads per multiprocessor
    case 40: return 2;                                           // copy engines
    case 41: return 1;                                           // has unified addressing
    case 50: return 0;                                           // PCI domain
    case 75: return device.sm / 10;
    case 76: return device.sm % 10;
    case 81:
      return device.most_shared_bytes() + (device.sm >= 80 ? 1024 : 0);  // per multiprocessor
    case 82: return 65536;  // registers per multiprocessor
    case 97: return device.most_shared_bytes();
    case 106: return is_for_data_centers ? 32 : 16;  // blocks per multiprocessor
    case 115: return 0;                              // has the stream-ordered allocator
    default: violate(invalid_value, {"device attribute ", attribute, " is not simulated"});
  }
}

}  // namespace

int cuInit(unsigned flags) {
  return call(__func__, Call::setup, [&](Driver& driver) {
    if (flags != 0) violate(invalid_value, {"the flags must be 0"});
    if (driver.config.init_result != success) decline(driver.config.init_result);
    if (driver.devices.empty()) decline(no_device);
    driver.is_initialized = true;
  });
}

int cuDriverGetVersion(int* version) {
  return call(__func__, Call::setup,
              [&](Driver& driver) { required(version) = driver.config.driver_version; });
}

int cuGetErrorName(int code, const char** name) {
  return describe(__func__, name_of_result(code), name);
}

int cuGetErrorString(int code, const char** description) {
  return describe(__func__, description_of_result(code), description);
}

int cuDeviceGetCount(int* count) {
  return call(__func__, Call::query,
              [&](Driver& driver) { required(count) = driver.devices.size(); });
}

int cuDeviceGet(int* device, int ordinal) {
  return call(__func__, Call::query,
              [&](Driver& driver) { required(device) = driver.device(ordinal).index; });
}

int cuDeviceGetName(char* name, int capacity, int device) {
  return call(__func__, Call::query, [&](Driver& driver) {
    if (capacity <= 0) violate(invalid_value, {"there is no room for the name"});
    std::snprintf(&required(name), capacity, "Simulated sm_%d", driver.device(device).sm);
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return call(__func__, Call::query, [&](Driver& driver) {
    required(value) = attribute_of(driver.device(device), driver.config.processors, attribute);
  });
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int device) {
  return call(__func__, Call::query, [&](Driver& driver) {
    driver.device(device);
    required(bytes) = driver.config.memory_per_device;
  });
}

int cuDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return call(__func__, Call::query, [&](Driver& driver) {
    required(can_access) =
        &driver.device(device) != &driver.device(peer) && driver.config.peer_access;
  });
}
