#pragma once

#include "inspect/inspect.h"

namespace brz {

/// Measures them on the runtime's threads, in a fraction of a second. With 0 threads it takes as
/// many as the process may use.
braze::tools::CpuLimits measure_cpu_limits(int threads);

}  // namespace brz
