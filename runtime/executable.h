// What the compiler makes and the executor runs.
#pragma once

#include <algorithm>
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

/// One kernel as a PTX module, for a one-dimensional grid. Its parameters, 8 bytes each, are those
/// of DeviceParameter, the addresses of its fusion's operands and results, and then the numbers of
/// its DeviceLaunch. Tensors must start on a multiple of 16 bytes, and the address of an empty one
/// is never read.
struct DeviceImage {
  std::string name;
  std::string ptx;
  int block_threads = 0;
  std::string failure;  // why there is no PTX
  int dynamic_shared_bytes = 0;
};

/// The parameters that all of a GPU's kernels begin with.
enum class DeviceParameter : uint8_t {
  status,         // the address of a DeviceStatus
  launch_number,  // what the kernel stores there as it starts; 0 for nothing
  scratch,        // the address of the variant's scratch memory
  /// The address of kDeviceCounters 32-bit counters, if there is scratch memory. They are 0 before
  /// and after each kernel.
  counters,
  count,
};

inline constexpr int kDeviceCounters = 1024;

/// What kernels tell the host, in memory that it can read even after a fault.
struct DeviceStatus {
  int32_t last_launch;
  int32_t bad_index;  // set to 1 by a kernel that meets an index out of range
};

/// Whether a GPU's kernels also take an operand of this type as `2 * value + 1` in place of its
/// address, which spares the upload of a loop's counter.
inline bool may_be_immediate(const Type& type) {
  return (is_integer(type.dtype) || type.dtype == DType::boolean) && element_count(type.shape) == 1;
}

/// In the sizes of a DeviceVariant, this symbol is the GPU's count of multiprocessors.
inline constexpr std::string_view kProcessorsSymbol = "\x02processors";

struct DeviceLaunch {
  int kernel = 0;
  Shape numbers;
  Size blocks;  // with none, there is no launch
  /// It copies the updated operand to the start of the result, and is left out if it lies there.
  bool only_copies = false;
};

/// One way to compute a fusion on a GPU, for the sizes that it suits.
struct DeviceVariant {
  Shape conditions;    // it suits the sizes if none of these is negative
  Size scratch_bytes;  // which its launches share
  std::vector<DeviceLaunch> launches;
};

/// A symbol that a CPU kernel's call may use beside the graph's: how many threads may share it.
/// It only ever decides how work is cut into items, so it cannot change a result.
inline constexpr std::string_view kThreadsSymbol = "\x01threads";

/// How a `fusion` node calls its kernel.
struct KernelCall {
  /// A position in `Executable::kernels` or, on a GPU, in `device_kernels`. A GPU's fusion may
  /// launch several kernels, and is named after this one.
  int kernel = 0;

  // On a CPU.
  /// The kernel's arguments are the node's operands, its results, and then these: symbols, and
  /// the bits of constants.
  Shape numbers;
  Size work_items;
  Size item_cost;      // in cycles, roughly
  Size scratch_bytes;  // for each thread

  // On a GPU.
  /// The first variant that suits the sizes runs. The last one suits all sizes.
  std::vector<DeviceVariant> variants;
  /// The operand whose memory the result may take over, if it is large enough; or -1.
  int updated_operand = -1;

  // On a CPU, again.
  std::string schedule;  // in a few words, such as "product, tiles of 6x16"
  /// Kernels for sizes that this one suits less well. The first of them whose `conditions` are all
  /// at least 0 runs in its place.
  std::vector<KernelCall> special_cases;
  Shape conditions;

  /// This call and its special cases, in the order in which they are tried.
  std::vector<const KernelCall*> candidates() const {
    std::vector<const KernelCall*> all;
    for (const KernelCall& special : special_cases) all.push_back(&special);
    all.push_back(this);
    return all;
  }

  const KernelCall& chosen_for(const Bindings& sizes) const {
    const auto holds = [&](const Size& condition) { return sizes.evaluate(condition) >= 0; };
    for (const KernelCall& special : special_cases) {
      if (std::ranges::all_of(special.conditions, holds)) return special;
    }
    return *this;
  }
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

/// `fusion` must be among the executable's `calls`.
inline const std::string& kernel_name(const Executable& executable, const Node& fusion) {
  const int kernel = executable.calls.at(&fusion).kernel;
  return fusion.origin.device.is_gpu() ? executable.device_kernels[kernel].name
                                       : executable.kernels[kernel].name;
}

}  // namespace brz
