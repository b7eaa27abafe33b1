// What the host's and the GPUs' runtimes both ask about a `fusion` node.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/executable.h"

namespace brz {

inline bool is_gpu_fusion(const Node& node) {
  return node.op == Op::fusion && node.origin.device.is_gpu();
}

/// What the fusion's nodes require of the sizes. Kernels do not check that, so their callers must.
std::vector<Requirement> inner_requirements(const Node& fusion);
bool all_hold(std::span<const Requirement> requirements, const Bindings& sizes);

/// For messages: `kernel 'k3_conv' of nodes 'conv1', 'relu1'`.
std::string describe_kernel(const std::string& name, const Node& fusion);

/// A message that names the first kernel that failed, and counts the other `failures` of `kernels`.
std::string summarize_failure(const std::string& name, const Node& fusion,
                              const std::string& failure, int64_t failures, int64_t kernels);

}  // namespace brz
