#include "runtime/cuda/gpu.h"

namespace brz::cuda {

std::shared_ptr<Gpu> Gpu::open(int index) {
  const std::shared_ptr<Driver> driver = Driver::shared();
  if (!driver->is_usable(index)) throw Failure(driver->why_unusable(index));
  Driver::GpuState& state = driver->states_[index];
  const std::scoped_lock lock(state.opening);
  std::shared_ptr<Gpu> gpu = state.opened.lock();
  if (!gpu) state.opened = gpu = std::make_shared<Gpu>(driver, index, state.context);
  return gpu;
}

Gpu::Gpu(std::shared_ptr<Driver> driver, int index, ContextHandle& retained)
    : context_(std::move(driver), index, retained),
      gate_(context_),
      plans_(context_.info().memory_bytes) {}

Gpu::~Gpu() { free_idle_memory(); }

Stream& Gpu::take_stream() {
  const std::scoped_lock lock(mutex_);
  context_.require_usable();
  if (idle_.empty()) idle_.push_back(&streams_.emplace_back(context_));
  Stream& stream = *idle_.back();
  stream.wait_for(gate_);
  std::erase_if(retired_, [&](const Tensor& tensor) { return stream.memory().holds(tensor); });
  idle_.pop_back();
  return stream;
}

void Gpu::give_back(Stream& stream) {
  stream.memory().end_run();
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&stream);
}

void Gpu::retire(Tensor pooled, std::span<const StreamHandle> readers) {
  try {
    const Context::Scope scope(context_);
    for (StreamHandle reader : readers) gate_.wait_for(reader);
  } catch (const Failure&) {
    // Nothing tells when the memory is free, so the host waits for all work.
    context_.release(&Api::synchronize_context);
  }
  const std::scoped_lock lock(mutex_);
  retired_.push_back(std::move(pooled));
}

void Gpu::make_room() {
  plans_.clear();
  free_idle_memory();
}

void Gpu::free_idle_memory() {
  try {
    const Context::Scope scope(context_);
    const std::scoped_lock lock(mutex_);
    if (!retired_.empty()) gate_.synchronize();
    retired_.clear();
    for (Stream* stream : idle_) stream->free_idle_memory();
  } catch (const Failure&) {
    return;  // the memory stays for another time
  }
}

}  // namespace brz::cuda
