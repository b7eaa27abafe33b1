#include "runtime/cuda/caller_memory.h"

#include <algorithm>
#include <cstring>

#include "runtime/cuda/device_tensor.h"
#include "runtime/cuda/gpu.h"

namespace brz::cuda {
namespace {

/// A block of a GPU's pool that outlives its run. It keeps the GPU open until it has gone back.
class KeptBlock {
 public:
  explicit KeptBlock(Tensor pooled) : gpu_(Gpu::open(gpu_of(pooled))), pooled_(std::move(pooled)) {}
  ~KeptBlock() {
    if (!readers_.empty()) gpu_->retire(std::move(pooled_), readers_);
  }

  void note_reader(StreamHandle stream) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(readers_, stream) == 0) readers_.push_back(stream);
  }

 private:
  std::shared_ptr<Gpu> gpu_;
  Tensor pooled_;
  std::mutex mutex_;
  std::vector<StreamHandle> readers_;
};

/// The deleter of a tensor's `owner`, by which `std::get_deleter` tells that it is on a GPU.
struct GpuOwner {
  int gpu;
  std::shared_ptr<const void> owner;  // of the host program's memory
  std::shared_ptr<KeptBlock> block;   // of Braze's
  KeptAs role = KeptAs::result;
  void operator()(const void* /*address*/) const {}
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
  return Tensor::borrow(dtype, std::move(dims), address,
                        {address, GpuOwner{gpu, std::move(owner)}});
}

int callers_gpu(const Tensor& tensor) {
  const auto* mark = std::get_deleter<GpuOwner>(tensor.owner());
  return mark != nullptr ? mark->gpu : -1;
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

Tensor keep_on_gpu(const Tensor& pooled, KeptAs role) {
  const GpuOwner mark{gpu_of(pooled), nullptr, std::make_shared<KeptBlock>(pooled), role};
  return Tensor::borrow(pooled.dtype(), pooled.dims(), pooled.data(), {pooled.data(), mark});
}

bool is_variable(const Tensor& tensor) {
  const auto* mark = std::get_deleter<GpuOwner>(tensor.owner());
  return mark != nullptr && mark->role != KeptAs::result;
}

bool is_writable_variable(const Tensor& tensor) {
  const auto* mark = std::get_deleter<GpuOwner>(tensor.owner());
  return mark != nullptr && mark->role == KeptAs::variable;
}

void note_reader(const Tensor& kept, StreamHandle stream) {
  const auto* mark = std::get_deleter<GpuOwner>(kept.owner());
  if (mark != nullptr && mark->block) mark->block->note_reader(stream);
}

Tensor copy_to_gpu(const Tensor& tensor, int gpu, KeptAs role) {
  const std::shared_ptr<Gpu> home = Gpu::open(gpu);
  Tensor copy;
  on_stream(*home, [&](Stream& stream) {
    std::shared_ptr<const void> block = stream.memory().allocate(tensor.bytes());
    if (!block) {
      stream.synchronize();
      home->make_room();
      stream.free_idle_memory();
      block = stream.memory().allocate(tensor.bytes());
    }
    if (!block) throw Failure(fmt::format("it has no room for {} bytes", tensor.bytes()));
    copy = keep_on_gpu(Tensor::borrow(tensor.dtype(), tensor.dims(), block.get(), block), role);
    stream.upload({{{tensor, copy}}});
  });
  return copy;
}

std::optional<Tensor> try_copy_to_gpu(const Tensor& tensor, int gpu) {
  try {
    return copy_to_gpu(tensor, gpu, KeptAs::variable);
  } catch (const Failure&) {
    return std::nullopt;
  }
}

bool is_lost(const Tensor& tensor) {
  try {
    return callers_gpu(tensor) >= 0 && !Gpu::open(callers_gpu(tensor))->context().is_usable();
  } catch (const Failure&) {
    return true;
  }
}

}  // namespace brz::cuda
