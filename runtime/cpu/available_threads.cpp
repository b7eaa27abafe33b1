#include "runtime/cpu/available_threads.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include <sched.h>

namespace brz {

int available_threads() {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && quota > 0 && period > 0) {
    count = static_cast<int>(std::min<int64_t>(count, (quota + period - 1) / period));
  }
  return std::max(count, 1);
}

}  // namespace brz
