// What all sessions of a process share of one GPU.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "runtime/cuda/gate.h"
#include "runtime/cuda/replay/plan_cache.h"
#include "runtime/cuda/stream.h"

namespace brz::cuda {

/// A GPU's context, and a stream with its memory for each of the runs that overlap in time. The
/// last owner gives all but the context back to the driver.
class Gpu {
 public:
  /// Throws a Failure if `cuda:index` is not there or not usable.
  static std::shared_ptr<Gpu> open(int index);

  Gpu(std::shared_ptr<Driver> driver, int index, ContextHandle& retained);
  ~Gpu();

  const Context& context() const { return context_; }
  Gate& gate() { return gate_; }
  PlanCache& plans() { return plans_; }

  /// An idle or new stream, whose work will come after all that the gate waits for.
  Stream& take_stream();
  /// No work may be pending on it, unless the GPU is lost.
  void give_back(Stream& stream);
  /// Takes over a pool's tensor that work on other libraries' streams may still use.
  void retire(Tensor pooled, std::span<const StreamHandle> readers);

  /// Frees the memory that is kept for later runs, but for that of plans.
  void free_idle_memory();
  /// Frees the plans too, as memory has run out.
  void make_room();

 private:
  Context context_;
  Gate gate_;
  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::vector<Stream*> idle_;
  // These two hold memory of the streams' pools, so they must be destroyed before `streams_`.
  std::vector<Tensor> retired_;  // each until its pool's stream has waited for the gate
  PlanCache plans_;
};

}  // namespace brz::cuda
