// Keeps the tensors of a process within the memory that is there. The system grants more than it
// has, and ends the process when that is touched.
#pragma once

#include <cstdint>

namespace brz {

/// A block's part of the machine's memory, or of its container's. Small blocks are not counted.
class MachineShare {
 public:
  static constexpr int64_t kSmallest = int64_t{16} << 20;

  /// Throws if the blocks together would not fit.
  explicit MachineShare(int64_t bytes);
  MachineShare(const MachineShare&) = delete;
  MachineShare& operator=(const MachineShare&) = delete;
  ~MachineShare();

 private:
  int64_t bytes_;
};

}  // namespace brz
