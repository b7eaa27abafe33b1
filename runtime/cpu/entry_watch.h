// How a profile sees the kernels inside entry functions.
#pragma once

#include <cstdint>
#include <functional>

#include "ir/graph.h"

namespace brz {

/// One run, which has ended, of a kernel that an entry function launched. `fusion`, `arguments` and
/// `symbols` are those of TimingCallbacks::end_fusion.
struct EntryKernelRun {
  const Node& cluster;
  int64_t fusion;
  const int64_t* arguments;
  const int64_t* symbols;
  double seconds;
};

using EntryWatch = std::function<void(const EntryKernelRun&)>;

}  // namespace brz
