#include "runtime/cuda/caller_memory.h"

#include <cstring>

#include "runtime/cuda/gpu.h"

namespace brz::cuda {
namespace {

/// The deleter that marks such a tensor's owner.
struct Loan {
  int gpu;
  std::shared_ptr<const void> owner;
  void operator()(const void* /*address*/) const {}
};

using Copy = void (Stream::*)(const Tensor&, const Tensor&);

void copy_and_wait(int index, Copy copy, const Tensor& from, const Tensor& to) {
  try {
    const std::shared_ptr<Gpu> gpu = Gpu::open(index);
    const auto give_back = [&](Stream* stream) {
      stream->abandon();
      gpu->give_back(*stream);
    };
    const std::unique_ptr<Stream, decltype(give_back)> stream(&gpu->take_stream(), give_back);
    (*stream.*copy)(from, to);
    stream->synchronize();
  } catch (const Failure& failure) {
    fail_invalid("cannot reach the caller's tensor on cuda:{}: {}", index, failure.what());
  }
}

}  // namespace

Tensor borrow_on_gpu(int gpu, DType dtype, Ints dims, const void* address,
                     std::shared_ptr<const void> owner) {
  return Tensor::borrow(dtype, std::move(dims), address, {address, Loan{gpu, std::move(owner)}});
}

int callers_gpu(const Tensor& tensor) {
  const auto* loan = std::get_deleter<Loan>(tensor.owner());
  return loan != nullptr ? loan->gpu : -1;
}

Tensor on_host(const Tensor& tensor) {
  const int gpu = callers_gpu(tensor);
  if (gpu < 0) return tensor;
  Tensor copy = Tensor::allocate(tensor.dtype(), tensor.dims());
  copy_and_wait(gpu, &Stream::download, tensor, copy);
  return copy;
}

std::vector<Tensor> on_host(std::span<const Tensor> tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) copies.push_back(on_host(tensor));
  return copies;
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (to.count() == 0) return;
  if (const int gpu = callers_gpu(to); gpu >= 0) {
    copy_and_wait(gpu, &Stream::upload, on_host(from), to);
  } else {
    std::memcpy(to.data(), on_host(from).data(), to.bytes());
  }
}

}  // namespace brz::cuda
