// The forms that a value on a GPU takes during a run. Each is a Tensor whose owner tells which.
#pragma once

#include <optional>

#include "ir/tensor.h"
#include "runtime/cuda/api.h"

namespace brz::cuda {

/// In place of a GPU's number.
inline constexpr int kHost = -1;

/// Kernels need a tensor's address to be a multiple of this. A caller's tensor may not be.
inline constexpr DevicePointer kAlignment = 16;

/// An empty tensor counts as being on the host.
int gpu_of(const Tensor& tensor);

/// 0 for an empty tensor.
inline DevicePointer address_of(const Tensor& tensor) {
  return tensor.count() == 0 ? 0 : reinterpret_cast<uintptr_t>(tensor.data());
}

/// A tensor that starts `offset` bytes into the memory of `whole`.
Tensor part_of(const Tensor& whole, int64_t offset, DType dtype, Ints dims);

/// The bytes that a tensor takes in a block that it shares with others.
constexpr int64_t packed_size(int64_t bytes) { return (bytes + 255) / 256 * 256; }

/// An immediate has no memory: its address is `2 * value + 1`, which kernels take where
/// `may_be_immediate` says so. Nothing if the host's tensor is not one integer that fits.
std::optional<Tensor> make_immediate(const Tensor& on_host, int gpu);
bool is_immediate(const Tensor& tensor);
/// As a tensor on the host.
Tensor value_of_immediate(const Tensor& immediate);

/// While a section is recorded: a tensor without memory, whose address encodes a buffer's number.
Tensor make_stand_in(int gpu, int buffer, DType dtype, Ints dims);
/// The number of the buffer if the address is a stand-in's, and otherwise -1.
int buffer_at(DevicePointer address);

}  // namespace brz::cuda
