// Times kernels by the GPU's own clock, without the time that launching and waiting take.
#pragma once

#include "runtime/cuda/stream.h"

namespace brz::cuda {

class KernelTimer {
 public:
  explicit KernelTimer(Stream& stream);

  void start();
  void stop();
  /// After the stream's next synchronization.
  double seconds() const;

 private:
  Stream& stream_;
  Owned<EventHandle, &Api::destroy_event> start_;
  Owned<EventHandle, &Api::destroy_event> stop_;
  std::shared_ptr<const void> delay_target_;
};

}  // namespace brz::cuda
