#include "runtime/cuda/gate.h"

namespace brz::cuda {

StreamHandle Gate::handle() {
  const std::scoped_lock lock(mutex_);
  if (stream_.get() != nullptr) return stream_.get();
  const Context::Scope scope(context_);
  if (event_.get() == nullptr)
    context_.call(&Api::create_event, event_.receive(), kEventWithoutTiming);
  context_.call(&Api::create_stream, stream_.receive(), kStreamNonBlocking);
  return stream_.get();
}

void Gate::order(StreamHandle first, StreamHandle second) {
  const Context::Scope scope(context_);
  const std::scoped_lock lock(mutex_);
  context_.call(&Api::record_event, event_.get(), first);
  context_.call(&Api::wait_for_event, second, event_.get(), 0U);
}

void Gate::wait_for(StreamHandle foreign) {
  order(foreign, handle());
  note_work();
}

bool Gate::hold_back(StreamHandle stream, int64_t& waits_seen) {
  const int64_t waits = waits_;
  if (waits == waits_seen) return false;
  order(handle(), stream);
  waits_seen = waits;
  return true;
}

void Gate::synchronize() {
  if (waits_ == 0) return;
  const Context::Scope scope(context_);
  context_.call(&Api::synchronize, handle());
}

}  // namespace brz::cuda
