// Tensors in device memory that the host program owns.
#pragma once

#include <memory>

#include "ir/tensor.h"

namespace brz::cuda {

/// Like Tensor::borrow, for an address in the primary context of `cuda:gpu`.
Tensor borrow_on_gpu(int gpu, DType dtype, Ints dims, const void* address,
                     std::shared_ptr<const void> owner);

/// The GPU of such a tensor; -1 for any other, and for an empty one.
int callers_gpu(const Tensor& tensor);

/// The tensor itself if it is on the host, and otherwise a copy there.
Tensor on_host(const Tensor& tensor);
std::vector<Tensor> on_host(std::span<const Tensor> tensors);

/// Copies between tensors of one size, each on the host or from `borrow_on_gpu`, and waits.
void copy_elements(const Tensor& from, const Tensor& to);

}  // namespace brz::cuda
