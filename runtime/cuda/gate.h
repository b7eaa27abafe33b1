// A stream that does nothing but wait for the work of other libraries on tensors that they share
// with Braze. Braze's own streams wait for it in turn, so the host never has to.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

#include "runtime/cuda/context.h"

namespace brz::cuda {

/// For many threads at once. It calls the driver only once some library has used it.
class Gate {
 public:
  explicit Gate(const Context& context) : context_(context), stream_(context), event_(context) {}

  /// The gate's stream, for a library that adds a wait to it by itself. `note_work` must follow.
  StreamHandle handle();
  void note_work() { ++waits_; }
  void wait_for(StreamHandle foreign);

  /// Makes `stream` wait for the gate. `waits_seen` counts the gate's waits that the stream has
  /// already waited for. False if there is no new one.
  bool hold_back(StreamHandle stream, int64_t& waits_seen);
  void synchronize();

 private:
  void order(StreamHandle first, StreamHandle second);

  const Context& context_;
  std::mutex mutex_;
  Owned<StreamHandle, &Api::destroy_stream> stream_;
  Owned<EventHandle, &Api::destroy_event> event_;
  std::atomic<int64_t> waits_ = 0;
};

}  // namespace brz::cuda
