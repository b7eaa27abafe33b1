#pragma once

#include <string>

namespace brz {

/// This machine, in LLVM's names.
struct HostCpu {
  std::string triple;
  std::string name;
  std::string features;  // `+avx2,-avx512f,...`, sorted
};

HostCpu detect_host_cpu();

}  // namespace brz
