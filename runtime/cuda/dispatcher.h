// Turns the nodes that the interpreter offers into allocations, transfers and launches. Subclasses
// carry those out, or record them.
#pragma once

#include "runtime/cuda/device_tensor.h"
#include "runtime/cuda/loaded_kernels.h"

namespace brz {
class Growth;
}

namespace brz::cuda {

/// The interpreter never reads the elements of a tensor on a GPU, since this takes every node that
/// would. It only passes such tensors on, and reshapes them.
class Dispatcher : public RunContext {
 public:
  Dispatcher(const LoadedKernels& kernels, RunContext& host, const Growth* growth = nullptr)
      : kernels_(kernels), host_(host), growth_(growth) {}

  const LoadedKernels& kernels() const { return kernels_; }

  void parallel_for(int64_t count, int64_t item_cost,
                    const std::function<void(int64_t, int64_t)>& body) override {
    host_.parallel_for(count, item_cost, body);
  }
  void poll() override { host_.poll(); }
  std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                  std::span<const Tensor* const> operands,
                                                  Bindings& sizes) override;

  const HostFunctions* host_functions() const override { return host_.host_functions(); }

  /// Runs a fusion in the memory of the operands that its `overwrites` name.
  void overwrite(const Node& fusion, std::span<const Tensor* const> operands, Bindings& sizes);

  /// The tensor on that GPU, or on the host. It may become an immediate.
  Tensor transfer(const Tensor& from, int gpu);
  /// The tensor itself, unless it is an immediate.
  Tensor in_memory(const Tensor& tensor);

 protected:
  RunContext& host() const { return host_; }

  // These three never get an empty tensor or an immediate.
  /// A tensor with the type of `shaped`. One that `grows` is likely to be appended to.
  virtual Tensor allocate(int gpu, const Tensor& shaped, bool grows) = 0;
  /// Whether the run owns the tensor's memory, which can hold that many bytes.
  virtual bool try_to_extend(const Tensor& tensor, int64_t bytes) = 0;
  virtual Tensor copy(const Tensor& from, int gpu) = 0;

  virtual DevicePointer counters(int gpu) = 0;
  /// The first `addresses` of the arguments are addresses, or 0.
  virtual void launch(int gpu, const Launch& launch, std::span<int64_t> arguments,
                      size_t addresses) = 0;
  virtual Tensor run_transfer(const Node& node, const Tensor& from);

 private:
  Tensor allocate_unless_empty(int gpu, DType dtype, Ints dims, bool grows = false);
  const Tensor* updatable_operand(const KernelCall& call,
                                  std::span<const Tensor* const> operands) const;
  /// Where a state wants the result of a fusion that appends to it, or null.
  const Tensor* buffer_of_state(const Node& fusion, std::span<const Tensor* const> operands) const;
  std::vector<Tensor> run_fusion(const Node& node, std::span<const Tensor* const> operands,
                                 Bindings& sizes);
  void launch_variant(const Node& node, std::span<const Tensor* const> operands,
                      std::span<const Tensor> results, bool in_place, Bindings& sizes);
  std::vector<Tensor> interpret_between_copies(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes);

  const LoadedKernels& kernels_;
  RunContext& host_;
  const Growth* growth_;
  std::vector<int64_t> arguments_;
};

}  // namespace brz::cuda
