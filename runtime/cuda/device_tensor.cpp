#include "runtime/cuda/device_tensor.h"

#include <bit>
#include <cstring>

#include "runtime/cuda/caller_memory.h"
#include "runtime/cuda/memory_pool.h"

namespace brz::cuda {
namespace {

/// No real address has this bit.
constexpr DevicePointer kStandInBit = DevicePointer{1} << 62U;

/// The deleter that marks the owner of an immediate or a stand-in.
struct NoMemory {
  int gpu;
  void operator()(const void* /*address*/) const {}
};

Tensor without_memory(int gpu, DevicePointer address, DType dtype, Ints dims) {
  const auto* pointer = std::bit_cast<const void*>(address);
  return Tensor::borrow(dtype, std::move(dims), pointer, {pointer, NoMemory{gpu}});
}

}  // namespace

int gpu_of(const Tensor& tensor) {
  if (const int gpu = MemoryPool::gpu_of(tensor); gpu != kHost) return gpu;
  const auto* mark = std::get_deleter<NoMemory>(tensor.owner());
  return mark != nullptr ? mark->gpu : callers_gpu(tensor);
}

Tensor part_of(const Tensor& whole, int64_t offset, DType dtype, Ints dims) {
  return Tensor::borrow(dtype, std::move(dims),
                        std::bit_cast<const void*>(address_of(whole) + offset), whole.owner());
}

std::optional<Tensor> make_immediate(const Tensor& on_host, int gpu) {
  const DType dtype = on_host.dtype();
  if (on_host.count() != 1 || !(is_integer(dtype) || dtype == DType::boolean)) return std::nullopt;
  const int64_t value = on_host.int_at(0);
  const DevicePointer address = (2 * static_cast<DevicePointer>(value)) + 1;
  if (static_cast<int64_t>(address) >> 1 != value) return std::nullopt;
  return without_memory(gpu, address, dtype, on_host.dims());
}

bool is_immediate(const Tensor& tensor) {
  return address_of(tensor) % 2 == 1 && std::get_deleter<NoMemory>(tensor.owner()) != nullptr;
}

Tensor value_of_immediate(const Tensor& immediate) {
  const int64_t value = static_cast<int64_t>(address_of(immediate)) >> 1;
  Tensor tensor = Tensor::allocate(immediate.dtype(), immediate.dims());
  std::memcpy(tensor.data(), &value, tensor.bytes());  // all targets are little-endian
  return tensor;
}

Tensor make_stand_in(int gpu, int buffer, DType dtype, Ints dims) {
  return without_memory(gpu, kStandInBit + (buffer * kAlignment), dtype, std::move(dims));
}

int buffer_at(DevicePointer address) {
  const bool is_stand_in = address % 2 == 0 && address >= kStandInBit;
  return is_stand_in ? static_cast<int>((address - kStandInBit) / kAlignment) : -1;
}

}  // namespace brz::cuda
