#include "runtime/cuda/caller_memory.h"

#include <cstring>

#include "runtime/cuda/device_tensor.h"
#include "runtime/cuda/gpu.h"

namespace brz::cuda {
namespace {

/// The deleter that marks such a tensor's owner.
struct Loan {
  int gpu;
  std::shared_ptr<const void> owner;
  bool is_variable = false;
  void operator()(const void* /*address*/) const {}
};

/// The block goes back to its pool while the GPU is still there.
struct Block {
  std::shared_ptr<Gpu> gpu;
  std::shared_ptr<const void> memory;
};

/// Gives `body` a stream, and waits for it.
template <class Body>
void on_stream(Gpu& gpu, const Body& body) {
  const Context::Scope scope(gpu.context());
  const auto give_back = [&](Stream* stream) {
    stream->abandon();
    gpu.give_back(*stream);
  };
  const std::unique_ptr<Stream, decltype(give_back)> stream(&gpu.take_stream(), give_back);
  body(*stream);
  stream->synchronize();
}

using Direction = void (Stream::*)(std::span<const Copy>);

void copy_and_wait(int index, Direction direction, const Copy& copy) {
  try {
    on_stream(*Gpu::open(index), [&](Stream& stream) { (stream.*direction)({&copy, 1}); });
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
  copy_and_wait(gpu, &Stream::download, {copy, tensor});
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
    copy_and_wait(gpu, &Stream::upload, {on_host(from), to});
  } else {
    std::memcpy(to.data(), on_host(from).data(), to.bytes());
  }
}

Tensor keep_on_gpu(const Tensor& pooled, bool as_variable) {
  const int gpu = gpu_of(pooled);
  const Loan loan{gpu, std::make_shared<Block>(Block{Gpu::open(gpu), pooled.owner()}), as_variable};
  return Tensor::borrow(pooled.dtype(), pooled.dims(), pooled.data(), {pooled.data(), loan});
}

bool is_variable(const Tensor& tensor) {
  const auto* loan = std::get_deleter<Loan>(tensor.owner());
  return loan != nullptr && loan->is_variable;
}

std::optional<Tensor> try_copy_to_gpu(const Tensor& tensor, int gpu) {
  std::optional<Tensor> copy;
  try {
    on_stream(*Gpu::open(gpu), [&](Stream& stream) {
      const std::shared_ptr<const void> block = stream.memory().allocate(tensor.bytes());
      if (!block) return;
      copy = keep_on_gpu(Tensor::borrow(tensor.dtype(), tensor.dims(), block.get(), block),
                         /*as_variable=*/true);
      stream.upload({{{tensor, *copy}}});
    });
  } catch (const Failure&) {
    return std::nullopt;
  }
  return copy;
}

bool is_lost(const Tensor& tensor) {
  try {
    return callers_gpu(tensor) >= 0 && !Gpu::open(callers_gpu(tensor))->context().is_usable();
  } catch (const Failure&) {
    return true;
  }
}

}  // namespace brz::cuda
