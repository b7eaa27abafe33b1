// Gives every node a device. docs/devices.md states the rules.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "passes/remark.h"

namespace brz {

struct PlacementOptions {
  /// Of the nodes that request none. `any` is `cuda:0` if there is a GPU, and `cpu` also overrides
  /// all requests.
  Device home;
  int gpu_count = 0;
  /// For messages, such as "no CUDA driver is installed".
  std::string why_no_gpu;
  /// Whether a request that cannot be met is an error.
  bool strict = false;
  /// Otherwise this gets one message for all of them.
  std::function<void(const std::string&)> warn;
  /// Is told why a node gets its device. Of two reasons, the first one counts.
  Remark why_there;
  /// Makes a `home` of any kind the CPU, which then overrides no request.
  bool prefers_cpu = false;
};

/// What stands in for a GPU that is not there: the CPU if there is none, and otherwise they take
/// turns.
Device available_device(Device wanted, int gpu_count);

/// Joins colocation groups, and settles each request that cannot be met: a conflict in a group, a
/// device that is not there, an op with no GPU form. Each node of a group then carries the whole
/// group's request, so folding a member away cannot cut the group in two.
bool colocate(Graph& graph, const PlacementOptions& options);

/// Whether `place` may choose a GPU for a node that is no view, after `colocate`.
bool goes_to_gpu(const Node& node, const PlacementOptions& options);

/// Chooses a device for each node that has no request, or only asks for some GPU.
bool place(Graph& graph, const PlacementOptions& options);

}  // namespace brz
