// Tensors on a GPU, into and out of Python through DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include "braze/tensor.h"

namespace brz {

/// What `braze.GpuArray` wraps.
struct GpuTensor {
  braze::Tensor tensor;
  int gpu;  // also of an empty tensor, which has none of its own
};

void bind_gpu_arrays(nanobind::module_& module);

}  // namespace brz
