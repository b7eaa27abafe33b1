// What a session did with its model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "braze/export.h"

namespace braze {

/// Nodes that run together, in one way and on one device.
struct Cluster {
  std::string device;  // `cpu` or `cuda:N`
  bool compiled = false;
  std::optional<std::string> reason;  // why it is interpreted
  std::vector<std::string> nodes;     // by their names in the model
  std::vector<std::string> ops;       // the kinds of IR op
};

struct Report {
  /// How often the graph was compiled; its kernels are not counted. In tiered mode a compile counts
  /// once the next run will use its code.
  int64_t compilations = 0;
  /// How often the compile cache on disk spared that.
  int64_t cache_hits = 0;
  /// Of the graph that ran last, or before any run of the one that is ready to.
  std::vector<Cluster> clusters;
};

BRAZE_API std::string to_json(const Report& report);

/// The time that one step of loading and compiling took. The steps differ between releases.
struct Timing {
  std::string step;
  double seconds = 0;
};

}  // namespace braze
