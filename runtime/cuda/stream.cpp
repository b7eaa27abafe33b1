#include "runtime/cuda/stream.h"

#include <limits>

namespace brz::cuda {
namespace {

// A loop whose condition is on the host could otherwise queue work without end.
constexpr size_t kMostPendingCalls = 4096;
constexpr int64_t kMostHeldBytes = int64_t{256} << 20;

constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();

}  // namespace

Stream::Stream(const Context& context)
    : context_(context), stream_(context), event_(context), status_(context), memory_(context) {
  const Context::Scope scope(context);
  context.call(&Api::create_stream, stream_.receive(), kStreamNonBlocking);
  context.call(&Api::create_event, event_.receive(), kEventWithoutTiming);
  // With unified addressing, which all 64-bit drivers have, kernels use the host's own address.
  context.call(&Api::allocate_pinned, status_.receive(), sizeof(DeviceStatus),
               kHostMemoryPortable | kHostMemoryMapped);
  *static_cast<DeviceStatus*>(status_.get()) = {};
}

void Stream::hold(const Tensor& host_tensor) {
  pending_ = true;
  held_.push_back(host_tensor);
  held_bytes_ += host_tensor.bytes();
}

void Stream::upload(const Tensor& from, const Tensor& to) {
  const Context::Scope scope(context_);
  hold(from);
  context_.call(&Api::upload, address_of(to), from.data(), from.bytes(), stream_.get());
}

void Stream::download(const Tensor& from, const Tensor& to) {
  const Context::Scope scope(context_);
  hold(to);
  context_.call(&Api::download, to.data(), address_of(from), from.bytes(), stream_.get());
}

void Stream::wait_for(Stream& other) {
  pending_ = true;
  if (&other == this) return;
  {
    const Context::Scope scope(other.context_);
    other.pending_ = true;
    other.context_.call(&Api::record_event, other.event_.get(), other.stream_.get());
  }
  const Context::Scope scope(context_);
  context_.call(&Api::wait_for_event, stream_.get(), other.event_.get(), 0U);
}

void Stream::copy_from(Stream& source, const Tensor& from, const Tensor& to) {
  wait_for(source);
  {
    const Context::Scope scope(context_);
    context_.call(&Api::copy_peer, address_of(to), context_.handle(), address_of(from),
                  source.context_.handle(), from.bytes(), stream_.get());
  }
  // The source's next kernel may be given the memory of `from`.
  source.wait_for(*this);
}

void Stream::launch(const Node& node, FunctionHandle function, const DeviceImage& image,
                    int64_t blocks, std::span<int64_t> arguments) {
  if (blocks > kMostBlocks) {
    throw Failure(fmt::format("a grid of {} blocks is too large for a GPU", blocks));
  }
  const Context::Scope scope(context_);
  pending_ = true;
  launched_.push_back(&node);
  arguments[static_cast<size_t>(DeviceParameter::status)] =
      reinterpret_cast<intptr_t>(status_.get());
  arguments[static_cast<size_t>(DeviceParameter::launch_number)] = std::ssize(launched_);
  parameters_.clear();
  for (int64_t& argument : arguments) parameters_.push_back(&argument);
  context_.call(&Api::launch, function, blocks, 1U, 1U, image.block_threads, 1U, 1U,
                image.dynamic_shared_bytes, stream_.get(), parameters_.data(), nullptr);
}

void Stream::free_idle_memory() {
  counters_ = {};
  memory_.free_all_idle();
}

void Stream::synchronize() {
  if (!pending_) return;
  const Context::Scope scope(context_);
  context_.call(&Api::synchronize, stream_.get());
  pending_ = false;
  launched_.clear();
  held_.clear();
  held_bytes_ = 0;
  status().last_launch = 0;
}

bool Stream::is_full() const {
  return launched_.size() + held_.size() >= kMostPendingCalls || held_bytes_ >= kMostHeldBytes;
}

void Stream::abandon() {
  try {
    synchronize();
    status().bad_index = 0;
  } catch (const Failure& failure) {
    context_.lose(failure.what());
  }
}

const Node* Stream::last_started() const {
  const int32_t number = status().last_launch;
  return number > 0 && number <= std::ssize(launched_) ? launched_[number - 1] : nullptr;
}

}  // namespace brz::cuda
