#include "runtime/cuda/device_run.h"

#include <algorithm>

#include "ir/analysis/queries.h"
#include "runtime/fusions.h"

namespace brz::cuda {

DeviceRun::~DeviceRun() {
  // Wait for all streams before giving any back: a pending copy may read another stream's memory.
  for (const auto& [gpu, stream] : streams_) stream->abandon();
  timers_.clear();
  downloads_.clear();
  for (const auto& [gpu, stream] : streams_) kernels().gpu(gpu).give_back(*stream);
}

std::optional<std::vector<Tensor>> DeviceRun::run_compiled(const Node& node,
                                                           std::span<const Tensor* const> operands,
                                                           Bindings& sizes) {
  running_timer_ = nullptr;
  std::optional<std::vector<Tensor>> results = Dispatcher::run_compiled(node, operands, sizes);
  if (running_timer_ != nullptr) running_timer_->stop();
  return results;
}

std::optional<double> DeviceRun::device_seconds() {
  return running_timer_ != nullptr ? std::optional(running_timer_->seconds()) : std::nullopt;
}

void DeviceRun::complete() {
  for (const auto& [gpu, stream] : streams_) synchronize(*stream);
}

void DeviceRun::complete_others(int gpu) {
  for (const auto& [other, stream] : streams_) {
    if (other != gpu) synchronize(*stream);
  }
}

Stream& DeviceRun::stream(int gpu) {
  auto found = streams_.find(gpu);
  if (found == streams_.end()) {
    if (!scope_) scope_.emplace(kernels().gpu(gpu).context());
    found = streams_.emplace(gpu, &kernels().gpu(gpu).take_stream()).first;
    found->second->copy_with(host());
  }
  if (found->second->is_full()) synchronize(*found->second);
  return *found->second;
}

void DeviceRun::synchronize(Stream& stream) {
  stream.synchronize();
  // Check all GPUs, since this one's results may follow from a bad index on another.
  for (const auto& [gpu, any] : streams_) {
    if (any->met_bad_index()) throw BadIndex();
  }
}

std::optional<Tensor> DeviceRun::try_to_allocate(int gpu, int64_t bytes) {
  MemoryPool& pool = stream(gpu).memory();
  std::shared_ptr<const void> block = pool.allocate(bytes);
  if (!block) {
    complete();
    kernels().gpu(gpu).make_room();
    pool.free_all_idle();
    block = pool.allocate(bytes);
  }
  if (!block) return std::nullopt;
  const void* address = block.get();
  return Tensor::borrow(DType::u8, {bytes}, address, std::move(block));
}

Tensor DeviceRun::allocate(int gpu, const Tensor& shaped, bool grows) {
  // With twice the room, all moves of a growing tensor together take linear time.
  const int64_t wanted = checked_mul(shaped.bytes(), grows ? 2 : 1);
  if (const std::shared_ptr<const void> block = stream(gpu).memory().allocate(wanted))
    return Tensor::borrow(shaped.dtype(), shaped.dims(), block.get(), block);
  if (const std::optional<Tensor> bytes = try_to_allocate(gpu, shaped.bytes()))
    return part_of(*bytes, 0, shaped.dtype(), shaped.dims());
  throw Failure(fmt::format("cuda:{} is out of memory: it has no room for {}, of {} bytes", gpu,
                            shaped.type(), shaped.bytes()));
}

Tensor DeviceRun::allocate_on_host(const Tensor& shaped) {
  const std::shared_ptr<std::byte> memory = host_memory_.allocate(shaped.bytes());
  return Tensor::borrow(shaped.dtype(), shaped.dims(), memory.get(), memory);
}

bool DeviceRun::try_to_extend(const Tensor& tensor, int64_t bytes) {
  return MemoryPool::room_of(tensor) >= std::max<int64_t>(bytes, 1);
}

Tensor DeviceRun::copy(const Tensor& from, int gpu) {
  const int source = gpu_of(from);
  Tensor to = gpu == kHost ? allocate_on_host(from) : allocate(gpu, from, /*grows=*/false);
  if (gpu == kHost) {
    stream(source).download({{{to, from}}});
    synchronize(stream(source));
  } else if (source == kHost) {
    stream(gpu).upload({{{from, to}}});
  } else {
    stream(gpu).copy_from(stream(source), from, to);
  }
  return to;
}

void DeviceRun::upload_all(std::span<Tensor> tensors, int gpu) {
  // Inputs up to this size share a block, which then lives as long as any of them.
  constexpr int64_t kMostPackedBytes = int64_t{16} << 10;
  std::vector<Tensor*> small;
  int64_t bytes = 0;
  for (Tensor& tensor : tensors) {
    if (tensor.count() > 0 && tensor.bytes() <= kMostPackedBytes && gpu_of(tensor) == kHost &&
        !make_immediate(tensor, gpu)) {
      small.push_back(&tensor);
      bytes += packed_size(tensor.bytes());
    } else {
      tensor = transfer(tensor, gpu);
    }
  }
  if (small.empty()) return;
  const Tensor block =
      allocate(gpu, Tensor::borrow(DType::u8, {bytes}, nullptr, nullptr), /*grows=*/false);
  std::vector<Copy> copies;
  int64_t offset = 0;
  for (Tensor* tensor : small) {
    *tensor = copies.emplace_back(*tensor, part_of(block, offset, tensor->dtype(), tensor->dims()))
                  .device;
    offset += packed_size(tensor->bytes());
  }
  stream(gpu).upload(copies);
}

Tensor DeviceRun::begin_download(const Node& node, const Tensor& from) {
  const int source = gpu_of(from);
  if (source == kHost) return from;
  const Tensor* wanted = destinations_.find(node.result(), from.bytes(), source);
  if (wanted != nullptr && gpu_of(*wanted) == source) {
    if (address_of(*wanted) != address_of(from) || is_immediate(from)) {
      const Tensor stored = in_memory(from);
      stream(source).copy_from(stream(source), stored, *wanted);
    }
    return wanted->reshaped(from.dims());
  }
  if (destinations_.leaves_on(node.result(), source)) {
    if (is_immediate(from)) return in_memory(from);
    return destinations_.has_own_memory(node.result()) ? from : copy(from, source);
  }
  if (is_immediate(from)) return value_of_immediate(from);
  Tensor to = wanted != nullptr ? wanted->reshaped(from.dims()) : allocate_on_host(from);
  downloads_[source].push_back({to, from});
  return to;
}

void DeviceRun::finish_downloads() {
  for (const auto& [gpu, copies] : downloads_) stream(gpu).download(copies);
  for (const auto& [gpu, copies] : downloads_) synchronize(stream(gpu));
  downloads_.clear();
}

Tensor DeviceRun::run_transfer(const Node& node, const Tensor& from) {
  if (device_of(node).is_gpu()) return Dispatcher::run_transfer(node, from);
  Tensor to = begin_download(node, from);
  finish_downloads();
  return to;
}

DevicePointer DeviceRun::counters(int gpu) {
  if (stream(gpu).counters().owner() == nullptr) {
    const Tensor zeros = Tensor::from_ints(DType::i32, {kDeviceCounters}, {0});
    stream(gpu).counters() = copy(zeros, gpu);
  }
  return address_of(stream(gpu).counters());
}

void DeviceRun::launch(int gpu, const Launch& launch, std::span<int64_t> arguments,
                       size_t /*addresses*/) {
  Stream& queue = stream(gpu);
  if (watch != nullptr && running_timer_ == nullptr) {
    running_timer_ = &timers_.try_emplace(gpu, queue).first->second;
    running_timer_->start();
  }
  queue.launch(launch, arguments);
}

std::string DeviceRun::blame() {
  std::string text;
  for (const auto& [gpu, stream] : streams_) {
    // A fault on one GPU may first show on another.
    stream->abandon();
    if (const Node* node = stream->last_started()) {
      text += fmt::format("; the last to start on cuda:{} was {}", gpu,
                          describe_kernel(kernels().fusion(*node).kernel->image.name, *node));
    } else if (stream->is_running_graph()) {
      text += fmt::format("; cuda:{} was replaying a graph, whose kernels leave no trace", gpu);
    }
  }
  return text;
}

}  // namespace brz::cuda
