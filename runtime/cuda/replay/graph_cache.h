#pragma once

#include <functional>
#include <list>
#include <memory>

#include "runtime/cuda/replay/allowance.h"
#include "runtime/cuda/stream.h"

namespace brz::cuda {

/// The CUDA graphs that ran last. A graph holds its launches' arguments, so its key must tell them.
class GraphCache {
 public:
  using Key = std::vector<DevicePointer>;

  explicit GraphCache(size_t capacity) : capacity_(capacity) {}

  /// Captures what `launch_all` launches, unless the key is known. Null if the allowance is spent,
  /// or the driver makes no graph.
  const ExecutableGraph* find(const Key& key, Stream& stream, Allowance& captures,
                              const std::function<void()>& launch_all);

 private:
  struct Captured {
    Key key;
    std::unique_ptr<ExecutableGraph> graph;
  };

  size_t capacity_;
  std::list<Captured> graphs_;  // the latest to run comes first
};

}  // namespace brz::cuda
