#include "compiler/llvm/host_cpu.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include "support/error.h"

namespace brz {

HostCpu detect_host_cpu() {
  std::vector<std::string> features;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    features.push_back((feature.getValue() ? "+" : "-") + feature.getKey().str());
  }
  std::ranges::sort(features);
  return {llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str(), join(features, ",")};
}

}  // namespace brz
