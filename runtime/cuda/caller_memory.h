// Tensors in device memory that outlive a run: the host program's, results, and variables.
#pragma once

#include <memory>
#include <optional>

#include "ir/tensor.h"
#include "runtime/cuda/api.h"

namespace brz::cuda {

/// Like Tensor::borrow, for an address in the primary context of `cuda:gpu`.
Tensor borrow_on_gpu(int gpu, DType dtype, Ints dims, const void* address,
                     std::shared_ptr<const void> owner);

/// The GPU of a tensor that a function here has made; -1 for any other, and for an empty one.
int callers_gpu(const Tensor& tensor);

/// The tensor itself if it is on the host, and otherwise a copy there.
Tensor on_host(const Tensor& tensor);
std::vector<Tensor> on_host(std::span<const Tensor> tensors);

/// Copies between tensors of one size, each on the host or from `borrow_on_gpu`, and waits.
void copy_elements(const Tensor& from, const Tensor& to);

enum class KeptAs : uint8_t {
  result,
  variable,
  read_only_variable,  // whose memory an executor may hold too
};

/// A tensor that a run has left in a GPU's pool, as one that may outlive the run and its executor.
Tensor keep_on_gpu(const Tensor& pooled, KeptAs role);
bool is_variable(const Tensor& tensor);
bool is_writable_variable(const Tensor& tensor);
/// Once `kept` is dropped, its memory is not reused until another library's `stream` has caught up.
void note_reader(const Tensor& kept, StreamHandle stream);

/// Like `keep_on_gpu`, for a copy of a tensor on the host. Throws a Failure.
Tensor copy_to_gpu(const Tensor& tensor, int gpu, KeptAs role);
/// The same as a variable. Nothing if that fails.
std::optional<Tensor> try_copy_to_gpu(const Tensor& tensor, int gpu);

/// Whether the tensor is on a GPU that is out of use.
bool is_lost(const Tensor& tensor);

}  // namespace brz::cuda
