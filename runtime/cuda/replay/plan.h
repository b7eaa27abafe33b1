// A recording that has memory, and replays on one stream.
#pragma once

#include <array>
#include <memory>

#include "runtime/cuda/device_run.h"
#include "runtime/cuda/replay/graph_cache.h"
#include "runtime/cuda/replay/recording.h"

namespace brz::cuda {

/// Most buffers lie in one block, the arena. The external ones are inputs and outputs that are on
/// the GPU before or after the section, and whose addresses may differ from call to call. A CUDA
/// graph holds addresses, so there is a graph for each of the last few sets of them.
class Plan {
 public:
  /// `stays_on_gpu` tells of each output whether it must outlive the section there. Null if the GPU
  /// has no room.
  static std::unique_ptr<Plan> make(const Section& section, Recording recording,
                                    const std::vector<bool>& stays_on_gpu, DeviceRun& run);

  /// Queues the uploads and the work, and gives the outputs. Those that do not stay on the GPU are
  /// valid until the stream replays its next plan. `inputs` are as for `record`.
  std::vector<Tensor> replay(std::span<const Tensor> inputs, DeviceRun& run, Allowance& captures);

  const Ints& defined_sizes() const { return recording_.defined_sizes; }
  /// How much of the GPU's memory the plan holds.
  int64_t bytes() const;

 private:
  struct External {
    int buffer;
    int output = -1;  // its first position among the section's outputs; -1 for an input
    /// Its last two addresses, which often alternate: a call's output is the next one's input.
    std::array<DevicePointer, 2> usual_addresses{};
    int unstable_runs = 0;             // runs left until its address is trusted to repeat
    Tensor relay;                      // while it is unstable, the graph uses this copy instead
    std::array<Tensor, 2> own_blocks;  // of an output: each is used again once the caller drops it
    Tensor tensor;                     // of this replay
  };

  Plan(const Section& section, Recording recording, std::vector<bool> stays_on_gpu);

  void find_externals();
  bool lay_out(DeviceRun& run);
  bool upload_constants(DeviceRun& run);

  void upload_inputs(std::span<const Tensor> inputs, Stream& stream) const;
  Tensor output_memory(External& external, DeviceRun& run) const;
  static void note_address(External& external);
  bool relays_pay() const;
  void launch_work(DeviceRun& run, Allowance& captures);
  void launch_each(const std::vector<DevicePointer>& addresses, Stream& stream);
  std::vector<Tensor> take_outputs(DeviceRun& run);

  const Section& section_;
  Recording recording_;
  std::vector<bool> stays_on_gpu_;
  std::shared_ptr<const Tensor> arena_;
  Tensor constants_;
  std::vector<Tensor> memory_of_;  // by buffer, as bytes; empty for an external one
  std::vector<int> external_of_;   // by buffer, or -1
  std::vector<int> uploaded_;      // buffers
  std::vector<External> externals_;
  GraphCache graphs_;  // by the addresses of the external buffers
};

}  // namespace brz::cuda
