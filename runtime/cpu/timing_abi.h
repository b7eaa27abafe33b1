// What an entry function that is compiled for a profile needs beyond runtime/cpu/abi.h. Such code
// is never stored, so this may change in any release.
#pragma once

#include "runtime/cpu/abi.h"

namespace brz {

/// Called just before and just after each fusion's kernel. They fail as those of HostContext do.
struct TimingCallbacks {
  int32_t (*begin_fusion)(HostContext*);
  /// `fusion` counts the cluster's kernels in the order of `for_each_kernel`. `arguments` are the
  /// kernel's, and `symbols` has the values of the fusion's `used_symbols`.
  int32_t (*end_fusion)(HostContext*, int64_t fusion, const int64_t* arguments,
                        const int64_t* symbols);
};

struct TimedHostContext : HostContext {
  TimingCallbacks timing;
};

inline constexpr int64_t kTimingOffset = sizeof(HostContext);
static_assert(sizeof(TimedHostContext) == kTimingOffset + sizeof(TimingCallbacks));

}  // namespace brz
