#include "support/machine/available_threads.h"

#include <algorithm>
#include <cstdint>
#include <thread>

#include <sched.h>

#include "support/machine/cpu_quota.h"

namespace brz {

int available_threads() {
  cpu_set_t allowed;
  int count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                  ? CPU_COUNT(&allowed)
                  : static_cast<int>(std::thread::hardware_concurrency());
  if (const auto quota = cpu_quota()) count = static_cast<int>(std::min<int64_t>(count, *quota));
  return std::max(count, 1);
}

}  // namespace brz
