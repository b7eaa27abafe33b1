// Launches a call's updates to large variables on GPUs: see updates.h.
//
// A scatter works in place, and can be undone. A map in place cannot, so all such maps are one CUDA
// graph, which is launched last: either that one call fails, or all of them run.
#pragma once

#include <mutex>

#include "runtime/cuda/device_run.h"
#include "runtime/cuda/replay/graph_cache.h"
#include "runtime/updates.h"

namespace brz {

/// What has become of the variables, if launching fails on the way.
struct UpdateProgress {
  std::vector<Update*> scattered;  // these may have written to their variables
  bool is_final = false;           // whether all updates have been launched, maps in place too
};

class GpuUpdates {
 public:
  /// Gives the updates their new values, which are ready when the run is complete.
  void launch(std::span<Update* const> updates, cuda::DeviceRun& run, UpdateProgress& progress);

 private:
  struct Placed {
    Update* update;
    std::vector<Tensor> operands;  // of its fusion, on its GPU
  };

  /// Each plan has its own blocks for the gradients, and small variables alternate between two.
  static constexpr size_t kMostGraphs = 16;

  /// False if there is no graph to be had.
  bool launch_together(std::span<const Placed> maps, cuda::DeviceRun& run);

  std::mutex mutex_;
  cuda::GraphCache graphs_{kMostGraphs};  // by the stream, and the maps with addresses and sizes
  cuda::Allowance captures_;
};

}  // namespace brz
