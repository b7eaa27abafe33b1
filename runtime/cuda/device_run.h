// One run that uses GPUs: its streams, and the memory, copies and launches that go through them.
#pragma once

#include <exception>
#include <map>
#include <optional>
#include <string>

#include "runtime/caller_buffers.h"
#include "runtime/cpu/result_memory.h"
#include "runtime/cuda/dispatcher.h"
#include "runtime/cuda/kernel_timer.h"

namespace brz::cuda {

/// A kernel met an index out of range. Only the interpreter can tell which.
struct BadIndex : std::exception {};

class DeviceRun final : public Dispatcher {
 public:
  DeviceRun(const LoadedKernels& kernels, RunContext& host, ResultMemory& host_memory,
            Destinations destinations = {})
      : Dispatcher(kernels, host, destinations.growth),
        host_memory_(host_memory),
        destinations_(destinations) {
    watch = host.watch;
  }
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  ~DeviceRun() override;

  std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                  std::span<const Tensor* const> operands,
                                                  Bindings& sizes) override;
  void complete() override;
  /// Waits for all GPUs but that one.
  void complete_others(int gpu);
  Tensor on_host(const Tensor& tensor) override { return transfer(tensor, kHost); }
  std::optional<double> device_seconds() override;

  const Destinations& destinations() const { return destinations_; }
  Stream& stream(int gpu);
  /// A u8 tensor. Nothing if the GPU has no room, even after freeing the memory kept for speed.
  std::optional<Tensor> try_to_allocate(int gpu, int64_t bytes);
  Tensor allocate(int gpu, const Tensor& shaped, bool grows) override;
  Tensor copy(const Tensor& from, int gpu) override;

  /// Replaces the tensors by their transfers to a GPU. The small ones share one copy.
  void upload_all(std::span<Tensor> tensors, int gpu);
  /// The result of a `transfer` node from a GPU to the host. It is ready after `finish_downloads`.
  Tensor begin_download(const Node& node, const Tensor& from);
  void finish_downloads();

  /// Text to add to a Failure: what was running on each GPU that has been lost.
  std::string blame();

 private:
  bool try_to_extend(const Tensor& tensor, int64_t bytes) override;
  DevicePointer counters(int gpu) override;
  void launch(int gpu, const Launch& launch, std::span<int64_t> arguments,
              size_t addresses) override;
  Tensor run_transfer(const Node& node, const Tensor& from) override;

  void synchronize(Stream& stream);
  Tensor allocate_on_host(const Tensor& shaped);

  ResultMemory& host_memory_;
  Destinations destinations_;
  /// Keeps the context of the run's first GPU current, so that its calls need not each push it.
  std::optional<Context::Scope> scope_;
  std::map<int, Stream*> streams_;              // by GPU
  std::map<int, std::vector<Copy>> downloads_;  // by GPU; they are not queued yet
  std::map<int, KernelTimer> timers_;           // by GPU, with a watch
  KernelTimer* running_timer_ = nullptr;        // if the latest fusion launched anything
};

}  // namespace brz::cuda
