// What the compiler makes and the executor runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// Images are linked for an address that is a multiple of this, as AArch64 addresses data by page.
inline constexpr size_t kImageAlignment = 4096;

/// One function's position-independent machine code and constants, with no imports and no
/// writable data.
struct HostImage {
  std::string name;
  std::vector<std::byte> bytes;
  int64_t entry_offset = 0;
  std::string failure;  // why there are no bytes
};

/// Braze uses no GPU that is older.
inline constexpr int kOldestCapability = 75;

/// One kernel as a PTX module. Its parameters, 8 bytes each, are the address of a DeviceStatus, a
/// number for the launch, and then the arguments of its KernelCall. Each work item is one block of
/// a one-dimensional grid, and it uses no dynamic shared memory. Tensors must start on a multiple
/// of 16 bytes, and the address of an empty one is never read.
struct DeviceImage {
  std::string name;
  std::string ptx;
  int block_threads = 0;
  std::string failure;  // why there is no PTX
};

/// What kernels tell the host, in memory that it can read even after a fault.
struct DeviceStatus {
  int32_t last_launch;  // each kernel stores its launch's number as it starts
  int32_t bad_index;    // set to 1 by a kernel that meets an index out of range
};

/// How a `fusion` node calls its kernel.
struct KernelCall {
  int kernel = 0;  // among the host's kernels or the device kernels, as the node's device says
  /// The kernel's arguments are the node's operands, its results, and then these: symbols, and
  /// the bits of constants.
  Shape numbers;
  Size work_items;
  Size item_cost;      // in cycles, roughly
  Size scratch_bytes;  // for each thread
};

/// How a `cluster` node calls its entry function.
struct ClusterEntry {
  HostImage image;
  /// The symbols that it reads, followed by those that the node defines.
  std::vector<std::string> symbols;
  int buffer_count = 0;
};

/// A graph and code for its clusters and fusions. Nodes without code are interpreted, so a graph
/// alone is an executable too.
struct Executable {
  std::unique_ptr<Graph> graph;
  std::vector<HostImage> kernels;
  std::vector<DeviceImage> device_kernels;
  std::unordered_map<const Node*, KernelCall> calls;
  std::unordered_map<const Node*, ClusterEntry> entries;  // for the clusters on the CPU
  std::string failure;    // why there is no code at all, if there should have been
  bool compiled = false;  // whether the compiler made it, even if it found nothing to compile
};

/// Of a fusion that has a call.
inline const std::string& kernel_name(const Executable& executable, const Node& fusion) {
  const int kernel = executable.calls.at(&fusion).kernel;
  return fusion.origin.device.is_gpu() ? executable.device_kernels[kernel].name
                                       : executable.kernels[kernel].name;
}

}  // namespace brz
