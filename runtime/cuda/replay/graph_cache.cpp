#include "runtime/cuda/replay/graph_cache.h"

#include <algorithm>

namespace brz::cuda {

const ExecutableGraph* GraphCache::find(const Key& key, Stream& stream, Allowance& captures,
                                        const std::function<void()>& launch_all) {
  if (const auto found = std::ranges::find(graphs_, key, &Captured::key); found != graphs_.end()) {
    captures.count_hit();
    graphs_.splice(graphs_.begin(), graphs_, found);
    return found->graph.get();
  }
  if (!captures.try_to_spend()) return nullptr;
  std::unique_ptr<ExecutableGraph> graph = stream.capture(launch_all);
  if (!graph) return nullptr;
  if (graphs_.size() == capacity_) graphs_.pop_back();
  graphs_.push_front({key, std::move(graph)});
  return graphs_.front().graph.get();
}

}  // namespace brz::cuda
