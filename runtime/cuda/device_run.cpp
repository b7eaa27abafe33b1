#include "runtime/cuda/device_run.h"

#include <algorithm>

#include "ir/analysis.h"
#include "ir/requirements.h"
#include "runtime/fusions.h"

namespace brz::cuda {
namespace {

constexpr int kHost = -1;
/// What kernels need, and a tensor of the caller's may lack.
constexpr DevicePointer kAlignment = 16;

int gpu_of(const Node& node) { return device_of(node).index; }

const DeviceVariant& choose_variant(const KernelCall& call, const Bindings& sizes) {
  return *std::ranges::find_if(call.variants, [&](const DeviceVariant& variant) {
    return std::ranges::all_of(variant.conditions,
                               [&](const Size& slack) { return sizes.evaluate(slack) >= 0; });
  });
}

}  // namespace

DeviceRun::~DeviceRun() {
  // All of them first, since a pending copy may read another stream's memory.
  for (const auto& [gpu, stream] : streams_) stream->abandon();
  for (const auto& [gpu, stream] : streams_) program_.gpu(gpu).give_back(*stream);
}

void DeviceRun::parallel_for(int64_t count, int64_t item_cost,
                             const std::function<void(int64_t, int64_t)>& body) {
  host_.parallel_for(count, item_cost, body);
}

std::optional<std::vector<Tensor>> DeviceRun::run_compiled(const Node& node,
                                                           std::span<const Tensor* const> operands,
                                                           Bindings& sizes) {
  if (node.op == Op::transfer) return std::vector{run_transfer(node, *operands.front())};
  for (const Tensor* operand : operands) {
    if (operand->count() > 0 && MemoryPool::gpu_of(*operand) != gpu_of(node)) {
      fail_internal("{} on {} has an operand on another device", describe(node),
                    to_string(node.origin.device));
    }
  }
  if (gpu_of(node) == kHost) return host_.run_compiled(node, operands, sizes);
  if (node.op == Op::cluster) return std::nullopt;
  return program_.fusion(node).kernel->failure.empty()
             ? launch(node, operands, sizes)
             : interpret_between_copies(node, operands, sizes);
}

void DeviceRun::complete() {
  for (const auto& [gpu, stream] : streams_) synchronize(*stream);
}

Stream& DeviceRun::stream(int gpu) {
  auto found = streams_.find(gpu);
  if (found == streams_.end())
    found = streams_.emplace(gpu, &program_.gpu(gpu).take_stream()).first;
  if (found->second->is_full()) synchronize(*found->second);
  return *found->second;
}

void DeviceRun::synchronize(Stream& stream) {
  stream.synchronize();
  // What it has computed may come from another GPU's bad index.
  for (const auto& [gpu, any] : streams_) {
    if (any->met_bad_index()) throw BadIndex();
  }
}

Tensor DeviceRun::allocate(int gpu, DType dtype, Ints dims) {
  Tensor shaped = Tensor::borrow(dtype, dims, nullptr, nullptr);
  if (shaped.count() == 0) return shaped;
  MemoryPool& pool = stream(gpu).memory();
  std::shared_ptr<const void> block = pool.allocate(shaped.bytes());
  if (!block) {
    complete();
    pool.free_all_idle();
    program_.gpu(gpu).free_idle_memory();
    block = pool.allocate(shaped.bytes());
  }
  if (!block) {
    throw Failure(fmt::format("cuda:{} is out of memory: it has no room for {}, of {} bytes", gpu,
                              shaped.type(), shaped.bytes()));
  }
  const void* address = block.get();
  return Tensor::borrow(dtype, std::move(dims), address, std::move(block));
}

Tensor DeviceRun::run_transfer(const Node& node, const Tensor& from) {
  const int source = MemoryPool::gpu_of(from);
  const bool is_download = source != kHost && gpu_of(node) == kHost;
  const Tensor* wanted =
      is_download ? destinations_.find(node.result(), from.bytes(), source) : nullptr;
  if (wanted == nullptr) return transfer(from, gpu_of(node));
  Stream& queue = stream(source);
  if (MemoryPool::gpu_of(*wanted) == source) {
    queue.copy_from(queue, from, *wanted);
  } else {
    queue.download(from, *wanted);
    synchronize(queue);
  }
  return wanted->reshaped(from.dims());
}

Tensor DeviceRun::transfer(const Tensor& from, int gpu) {
  const int source = MemoryPool::gpu_of(from);
  if (from.count() == 0) return from;
  if (source == gpu && (gpu == kHost || address_of(from) % kAlignment == 0)) return from;
  if (gpu == kHost) {
    Tensor to = Tensor::allocate(from.dtype(), from.dims());
    Stream& queue = stream(source);
    queue.download(from, to);
    synchronize(queue);
    return to;
  }
  Tensor to = allocate(gpu, from.dtype(), from.dims());
  if (source == kHost) {
    stream(gpu).upload(from, to);
  } else {
    stream(gpu).copy_from(stream(source), from, to);
  }
  return to;
}

DevicePointer DeviceRun::counters(int gpu) {
  if (stream(gpu).counters().owner() == nullptr) {
    const Tensor zeros = Tensor::from_ints(DType::i32, {kDeviceCounters}, Ints(kDeviceCounters));
    stream(gpu).counters() = transfer(zeros, gpu);
  }
  return address_of(stream(gpu).counters());
}

std::vector<Tensor> DeviceRun::launch(const Node& node, std::span<const Tensor* const> operands,
                                      Bindings& sizes) {
  const DeviceProgram::Fusion& fusion = program_.fusion(node);
  if (!all_hold(fusion.requirements, sizes)) {
    for (const auto& inner : node.regions.front().nodes) {
      enforce(*inner, runtime_requirements(*inner), sizes);
    }
  }
  std::vector<Tensor> results;
  results.reserve(node.types.size());
  for (const Type& type : node.types) {
    results.push_back(allocate(gpu_of(node), type.dtype, sizes.evaluate(type.shape)));
  }
  if (std::ranges::all_of(results, [](const Tensor& result) { return result.count() == 0; })) {
    return results;
  }
  const int gpu = gpu_of(node);
  sizes.set(kProcessorsSymbol, program_.gpu(gpu).context().info().processors);
  const DeviceVariant& variant = choose_variant(*fusion.call, sizes);
  const Tensor scratch = allocate(gpu, DType::u8, {sizes.evaluate(variant.scratch_bytes)});

  arguments_.assign(static_cast<size_t>(DeviceParameter::count), 0);
  if (scratch.count() > 0) {
    arguments_[static_cast<size_t>(DeviceParameter::scratch)] = address_of(scratch);
    arguments_[static_cast<size_t>(DeviceParameter::counters)] = counters(gpu);
  }
  for (const Tensor* operand : operands) arguments_.push_back(address_of(*operand));
  for (const Tensor& result : results) arguments_.push_back(address_of(result));
  const size_t addresses = arguments_.size();
  for (const DeviceLaunch& launch : variant.launches) {
    const int64_t blocks = sizes.evaluate(launch.blocks);
    if (blocks <= 0) continue;
    arguments_.resize(addresses);
    for (const Size& number : launch.numbers) arguments_.push_back(sizes.evaluate(number));
    const DeviceProgram::Kernel& kernel = program_.kernel(launch.kernel, gpu);
    Stream& queue = stream(gpu);
    try {
      queue.launch(node, kernel.function, kernel.image, blocks, arguments_);
    } catch (const Failure& failure) {
      // A sticky error here is an earlier kernel's.
      if (!queue.context().is_usable()) throw;
      throw Failure(fmt::format("{} failed to launch: {}", describe_kernel(kernel.image.name, node),
                                failure.what()));
    }
  }
  return results;
}

std::vector<Tensor> DeviceRun::interpret_between_copies(const Node& node,
                                                        std::span<const Tensor* const> operands,
                                                        Bindings& sizes) {
  std::vector<Tensor> copies;
  copies.reserve(operands.size());
  for (const Tensor* operand : operands) copies.push_back(transfer(*operand, kHost));
  std::vector<Tensor> results = interpret_region(node.regions.front(), copies, sizes, host_);
  for (Tensor& result : results) result = transfer(result, gpu_of(node));
  return results;
}

std::string DeviceRun::blame() {
  std::string text;
  for (const auto& [gpu, stream] : streams_) {
    // A fault on one GPU may first show on another.
    stream->abandon();
    if (const Node* node = stream->last_started()) {
      text += fmt::format("; the last to start on cuda:{} was {}", gpu,
                          describe_kernel(program_.fusion(*node).kernel->image.name, *node));
    }
  }
  return text;
}

}  // namespace brz::cuda
