// One run that uses GPUs: it makes the transfers and launches the kernels that the interpreter
// offers it, and leaves all else to the host.
#pragma once

#include <exception>
#include <map>
#include <string>

#include "runtime/caller_buffers.h"
#include "runtime/cuda/device_program.h"

namespace brz::cuda {

/// A kernel met an index out of range. Only the interpreter can tell which.
struct BadIndex : std::exception {};

/// A tensor on a GPU is a Tensor whose address is the device's. The interpreter only passes those
/// on and reshapes them, because this never declines a node that would read one.
class DeviceRun final : public RunContext {
 public:
  DeviceRun(const DeviceProgram& program, RunContext& host, Destinations destinations = {})
      : program_(program), host_(host), destinations_(destinations) {
    watch = host.watch;
  }
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;
  ~DeviceRun() override;

  void parallel_for(int64_t count, int64_t item_cost,
                    const std::function<void(int64_t, int64_t)>& body) override;
  void poll() override { host_.poll(); }
  std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                  std::span<const Tensor* const> operands,
                                                  Bindings& sizes) override;
  void complete() override;
  Tensor on_host(const Tensor& tensor) override { return transfer(tensor, -1); }

  /// After a Failure: for each GPU that it has cost, which kernel was running.
  std::string blame();

 private:
  Stream& stream(int gpu);
  void synchronize(Stream& stream);
  Tensor allocate(int gpu, DType dtype, Ints dims);
  Tensor run_transfer(const Node& node, const Tensor& from);
  /// -1 is the host.
  Tensor transfer(const Tensor& from, int gpu);
  std::vector<Tensor> launch(const Node& node, std::span<const Tensor* const> operands,
                             Bindings& sizes);
  DevicePointer counters(int gpu);
  std::vector<Tensor> interpret_between_copies(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes);

  const DeviceProgram& program_;
  RunContext& host_;
  Destinations destinations_;
  std::map<int, Stream*> streams_;  // by GPU
  std::vector<int64_t> arguments_;
};

}  // namespace brz::cuda
