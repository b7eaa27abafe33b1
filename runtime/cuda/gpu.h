// What all sessions of a process share of one GPU.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/cuda/replay/plan_shelf.h"
#include "runtime/cuda/stream.h"

namespace brz::cuda {

/// Its context, and a stream with its memory for each of the runs that overlap in time. The last
/// owner gives all but the context back to the driver.
class Gpu {
 public:
  /// Throws a Failure if `cuda:index` is not there or not usable.
  static std::shared_ptr<Gpu> open(int index);

  Gpu(std::shared_ptr<Driver> driver, int index, ContextHandle& retained)
      : context_(std::move(driver), index, retained), plans_(context_.info().memory_bytes) {}

  const Context& context() const { return context_; }

  Stream& take_stream();
  /// No work may be pending on it, unless the GPU is lost.
  void give_back(Stream& stream);
  PlanShelf& plans() { return plans_; }
  /// Frees the memory that is kept for later runs, but for that of plans.
  void free_idle_memory();
  /// Frees the plans too, as memory has run out.
  void make_room();

 private:
  Context context_;
  std::mutex mutex_;
  std::deque<Stream> streams_;
  std::vector<Stream*> idle_;
  PlanShelf plans_;  // their memory is the streams'
};

}  // namespace brz::cuda
