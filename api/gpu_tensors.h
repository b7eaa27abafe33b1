// What the Python package needs to exchange tensors on a GPU with other libraries, in the order of
// their streams. Like tools.h, this header is not installed.
#pragma once

#include <cstdint>
#include <memory>

#include "braze/session.h"

namespace brz::cuda {
class Gpu;
}

namespace braze::tools {

/// Where another library hands a tensor over. It must live as long as the tensor.
class BRAZE_API GpuEntrance {
 public:
  /// `ordinal` is the driver's number for the GPU. Throws if Braze cannot use that one.
  explicit GpuEntrance(int ordinal);

  /// The N of `cuda:N`.
  int gpu() const;
  /// The CUstream that the library makes wait for its work on the tensor.
  intptr_t stream() const { return stream_; }
  /// After that: whatever Braze does on this GPU from now on waits too.
  void note_arrival() const;

 private:
  std::shared_ptr<brz::cuda::Gpu> gpu_;
  intptr_t stream_ = 0;
};

/// The N of the `cuda:N` that the results are wanted on, or -1 for the host.
BRAZE_API int output_gpu(const RunOptions& options);

/// The driver's number for `cuda:gpu`.
BRAZE_API int ordinal_of(int gpu);

/// The memory of a run's result is not used again before the work that `stream` has at the time
/// when the result is dropped.
BRAZE_API void note_reader(const Tensor& result, intptr_t stream);

BRAZE_API Tensor copy_to_host(const Tensor& tensor);

}  // namespace braze::tools
