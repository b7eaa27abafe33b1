#pragma once

namespace brz {

/// The number of CPUs that this process may use, by its affinity mask and its cgroup's quota.
int available_threads();

}  // namespace brz
