// Loads a module of PTX for one device.
#pragma once

#include <functional>
#include <map>

#include "tests/sim/machine/device_memory.h"

namespace sim {

struct Program {
  std::map<std::string, std::shared_ptr<const Kernel>, std::less<>> kernels;
  std::map<std::string, Allocation, std::less<>> variables;
  int target_sm = 0;
};

struct LoadOptions {
  int device_sm;
  int driver_version;
  std::function<Allocation(u64 size, Origin origin)> allocate;
};

// Throws an Error whose text is the log.
Program load_program(std::string source, const LoadOptions& options);

}  // namespace sim
