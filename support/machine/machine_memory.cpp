#include "support/machine/machine_memory.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <limits>

#include <sys/sysinfo.h>

#include "support/error.h"

namespace brz {
namespace {

std::atomic<int64_t> held = 0;

int64_t find_capacity() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return std::numeric_limits<int64_t>::max();
  auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t cap = 0; std::ifstream(path) >> cap) memory = std::min(memory, cap);
  }
  return memory + static_cast<int64_t>(machine.totalswap * machine.mem_unit);
}

}  // namespace

MachineShare::MachineShare(int64_t bytes) : bytes_(bytes) {
  static const int64_t capacity = find_capacity();
  int64_t before = held;
  do {
    if (bytes > capacity - before) {
      fail_invalid(
          "out of memory: cannot allocate {} bytes, since the machine has {} and tensors hold {}",
          bytes, capacity, before);
    }
  } while (!held.compare_exchange_weak(before, before + bytes));
}

MachineShare::~MachineShare() { held -= bytes_; }

}  // namespace brz
