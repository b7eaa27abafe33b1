#include "api/gpu_tensors.h"

#include <algorithm>
#include <bit>

#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/gpu.h"
#include "session/boundary.h"
#include "session/calls/output_buffers.h"

namespace braze::tools {

GpuEntrance::GpuEntrance(int ordinal) {
  const auto driver = brz::cuda::Driver::shared();
  const std::vector<brz::cuda::GpuInfo>& gpus = driver->gpus();
  const auto found = std::ranges::find(gpus, ordinal, &brz::cuda::GpuInfo::ordinal);
  if (found == gpus.end() && !gpus.empty()) {
    throw Error(ErrorKind::invalid,
                fmt::format("the driver's GPU {} is not there, or too old for Braze", ordinal));
  }
  try {
    gpu_ = brz::cuda::Gpu::open(static_cast<int>(found - gpus.begin()));
    stream_ = reinterpret_cast<intptr_t>(gpu_->gate().handle());
  } catch (const brz::cuda::Failure& failure) {
    throw Error(ErrorKind::invalid, failure.what());
  }
}

int GpuEntrance::gpu() const { return gpu_->context().gpu(); }

void GpuEntrance::note_arrival() const { gpu_->gate().note_work(); }

int output_gpu(const RunOptions& options) {
  return brz::with_public_errors([&] { return brz::output_gpu(options); });
}

int ordinal_of(int gpu) { return brz::cuda::Driver::shared()->gpus().at(gpu).ordinal; }

void note_reader(const Tensor& result, intptr_t stream) {
  brz::cuda::note_reader(TensorAccess::unwrap(result),
                         std::bit_cast<brz::cuda::StreamHandle>(stream));
}

Tensor copy_to_host(const Tensor& tensor) {
  return brz::with_public_errors(
      [&] { return TensorAccess::wrap(brz::cuda::on_host(TensorAccess::unwrap(tensor))); });
}

}  // namespace braze::tools
