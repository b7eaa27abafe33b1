#include "runtime/cuda/kernel_timer.h"

#include <bit>

namespace brz::cuda {
namespace {

/// An idle GPU would note the start at once, and then wait for the launch to arrive. An upload of
/// this size keeps it busy for some tens of microseconds, and leaves most of its cache alone.
constexpr int64_t kDelayBytes = int64_t{1} << 20;

}  // namespace

KernelTimer::KernelTimer(Stream& stream)
    : stream_(stream),
      start_(stream.context()),
      stop_(stream.context()),
      delay_target_(stream.memory().allocate(kDelayBytes)) {
  const Context::Scope scope(stream.context());
  stream.context().call(&Api::create_event, start_.receive(), 0U);
  stream.context().call(&Api::create_event, stop_.receive(), 0U);
}

void KernelTimer::start() {
  const Context::Scope scope(stream_.context());
  if (delay_target_)
    stream_.upload_filler(std::bit_cast<DevicePointer>(delay_target_.get()), kDelayBytes);
  stream_.context().call(&Api::record_event, start_.get(), stream_.handle());
}

void KernelTimer::stop() {
  const Context::Scope scope(stream_.context());
  stream_.context().call(&Api::record_event, stop_.get(), stream_.handle());
}

double KernelTimer::seconds() const {
  const Context::Scope scope(stream_.context());
  float milliseconds = 0;
  stream_.context().call(&Api::elapsed_time, &milliseconds, start_.get(), stop_.get());
  return milliseconds / 1e3;
}

}  // namespace brz::cuda
