#include "runtime/cuda/stream.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "interpreter/interpreter.h"
#include "runtime/cuda/device_tensor.h"
#include "runtime/fusions.h"

namespace brz::cuda {
namespace {

// A loop whose condition is on the host could otherwise queue work without end.
constexpr size_t kMostPendingCalls = 4096;
constexpr int64_t kMostHeldBytes = int64_t{256} << 20;

constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();

/// A larger upload goes in pieces, so that the GPU fetches one while the host stages the next.
constexpr int64_t kPieceBytes = int64_t{4} << 20;
/// Below this, waking other threads takes longer than the copy.
constexpr int64_t kLeastSharedBytes = int64_t{1} << 20;
constexpr int64_t kBytesPerItem = int64_t{128} << 10;

/// Calls `visit(series, bytes)` for each series of adjacent device tensors that one copy can move.
template <class Visit>
void for_each_series(std::span<const Copy> copies, const Visit& visit) {
  while (!copies.empty()) {
    const Tensor& first = copies.front().device;
    int64_t bytes = first.bytes();
    size_t count = 1;
    for (; count < copies.size(); ++count) {
      const Tensor& next = copies[count].device;
      const int64_t offset = packed_size(bytes);
      if (next.owner() != first.owner() || address_of(next) != address_of(first) + offset ||
          offset + next.bytes() > kPieceBytes) {
        break;
      }
      bytes = offset + next.bytes();
    }
    visit(copies.first(count), bytes);
    copies = copies.subspan(count);
  }
}

}  // namespace

Stream::Stream(const Context& context)
    : context_(context),
      stream_(context),
      event_(context),
      status_(context),
      staging_(context),
      memory_(context) {
  const Context::Scope scope(context);
  context.call(&Api::create_stream, stream_.receive(), kStreamNonBlocking);
  context.call(&Api::create_event, event_.receive(), kEventWithoutTiming);
  // With unified addressing, which all 64-bit drivers have, kernels use the host's own address.
  context.call(&Api::allocate_pinned, status_.receive(), sizeof(DeviceStatus),
               kHostMemoryPortable | kHostMemoryMapped);
  *static_cast<DeviceStatus*>(status_.get()) = {};
}

void Stream::hold(const Tensor& host_tensor) {
  held_.push_back(host_tensor);
  held_bytes_ += host_tensor.bytes();
}

void Stream::copy_on_host(std::byte* to, const std::byte* from, int64_t bytes) {
  if (host_ == nullptr || bytes < kLeastSharedBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  const int64_t items = (bytes + kBytesPerItem - 1) / kBytesPerItem;
  host_->parallel_for(items, kBytesPerItem / 4, [&](int64_t begin, int64_t end) {
    const int64_t start = begin * kBytesPerItem;
    std::memcpy(to + start, from + start, std::min(end * kBytesPerItem, bytes) - start);
  });
}

void Stream::upload(std::span<const Copy> copies) {
  for_each_series(copies, std::bind_front(&Stream::upload_series, this));
}

void Stream::download(std::span<const Copy> copies) {
  for_each_series(copies, std::bind_front(&Stream::download_series, this));
}

void Stream::upload_series(std::span<const Copy> copies, int64_t bytes) {
  const Context::Scope scope(context_);
  pending_ = true;
  const DevicePointer start = address_of(copies.front().device);
  std::byte* staged = staging_.take(bytes);
  if (staged == nullptr) {
    for (const auto& [from, to] : copies) {
      hold(from);
      context_.call(&Api::upload, address_of(to), from.data(), from.bytes(), handle());
    }
    return;
  }
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    // Only a tensor that goes alone has several pieces.
    for (const auto& [from, to] : copies) {
      copy_on_host(staged + (address_of(to) - start) + done, from.data() + done,
                   std::min(from.bytes() - done, kPieceBytes));
    }
    context_.call(&Api::upload, start + done, staged + done, std::min(bytes - done, kPieceBytes),
                  handle());
  }
}

void Stream::download_series(std::span<const Copy> copies, int64_t bytes) {
  const Context::Scope scope(context_);
  pending_ = true;
  const DevicePointer start = address_of(copies.front().device);
  std::byte* staged = staging_.take(bytes);
  if (staged != nullptr) context_.call(&Api::download, staged, start, bytes, handle());
  for (const auto& [to, from] : copies) {
    if (staged != nullptr) {
      staged_downloads_.push_back({staged + (address_of(from) - start), to});
    } else {
      hold(to);
      context_.call(&Api::download, to.data(), address_of(from), from.bytes(), handle());
    }
  }
}

void Stream::upload_filler(DevicePointer to, int64_t bytes) {
  const Context::Scope scope(context_);
  pending_ = true;
  if (const std::byte* staged = staging_.take(bytes))
    context_.call(&Api::upload, to, staged, bytes, handle());
}

void Stream::wait_for(Stream& other) {
  {
    const Context::Scope scope(other.context_);
    other.pending_ = true;
    other.context_.call(&Api::record_event, other.event_.get(), other.handle());
  }
  const Context::Scope scope(context_);
  pending_ = true;
  context_.call(&Api::wait_for_event, handle(), other.event_.get(), 0U);
}

void Stream::copy_from(Stream& source, const Tensor& from, const Tensor& to) {
  const Context::Scope scope(context_);
  pending_ = true;
  if (&source == this) {
    context_.call(&Api::copy, address_of(to), address_of(from), from.bytes(), handle());
    return;
  }
  wait_for(source);
  context_.call(&Api::copy_peer, address_of(to), context_.handle(), address_of(from),
                source.context_.handle(), from.bytes(), handle());
  // The source's next kernel may be given the memory of `from`.
  source.wait_for(*this);
}

Result Stream::call_kernel(const Launch& launch) {
  const KernelNode node = {launch.function,
                           {static_cast<unsigned>(launch.blocks), 1, 1},
                           {static_cast<unsigned>(launch.image->block_threads), 1, 1},
                           static_cast<unsigned>(launch.image->dynamic_shared_bytes),
                           parameters_.data()};
  if (open_graph_ == nullptr) {
    return context_.attempt(&Api::launch, node.function, node.grid[0], 1U, 1U, node.block[0], 1U,
                            1U, node.dynamic_shared_bytes, handle(), node.parameters, nullptr);
  }
  GraphNodeHandle before = last_node_;
  return context_.attempt(&Api::add_kernel_node, &last_node_, open_graph_,
                          before != nullptr ? &before : nullptr, before != nullptr ? 1U : 0U,
                          &node);
}

void Stream::launch(const Launch& launch, std::span<int64_t> arguments) {
  if (launch.blocks > kMostBlocks) {
    throw Failure(fmt::format("a grid of {} blocks is too large for a GPU", launch.blocks));
  }
  const Context::Scope scope(context_);
  if (open_graph_ == nullptr) {
    pending_ = true;
    launched_.push_back(launch.fusion);
  }
  arguments[static_cast<size_t>(DeviceParameter::status)] =
      reinterpret_cast<intptr_t>(status_.get());
  arguments[static_cast<size_t>(DeviceParameter::launch_number)] =
      open_graph_ != nullptr ? 0 : std::ssize(launched_);
  parameters_.clear();
  for (int64_t& argument : arguments) parameters_.push_back(&argument);
  const Result result = call_kernel(launch);
  if (result == kSuccess) return;
  const std::string cause = context_.describe(&Api::launch, result);
  // A sticky error here is an earlier kernel's.
  if (!context_.is_usable()) throw Failure(cause);
  throw Failure(fmt::format("{} failed to launch: {}",
                            describe_kernel(launch.image->name, *launch.fusion), cause));
}

/// The graph is built node by node. The driver's own capture of a stream would make other threads'
/// waits for the whole device fail.
std::unique_ptr<ExecutableGraph> Stream::capture(const std::function<void()>& body) {
  if (!context_.has(&Api::instantiate_graph)) return nullptr;
  const Context::Scope scope(context_);
  Owned<GraphHandle, &Api::destroy_graph> graph(context_);
  try {
    context_.call(&Api::create_graph, graph.receive(), 0U);
    const auto close = [](Stream* stream) { stream->open_graph_ = nullptr; };
    const std::unique_ptr<Stream, decltype(close)> closing(this, close);
    open_graph_ = graph.get();
    last_node_ = nullptr;
    body();
    auto executable = std::make_unique<ExecutableGraph>(context_);
    context_.call(&Api::instantiate_graph, executable->receive(), graph.get(), 0ULL);
    return executable;
  } catch (const Failure&) {
    if (!context_.is_usable()) throw;
    return nullptr;
  }
}

void Stream::launch(const ExecutableGraph& graph) {
  const Context::Scope scope(context_);
  pending_ = graph_pending_ = true;
  context_.call(&Api::launch_graph, graph.get(), handle());
}

void Stream::free_idle_memory() {
  counters_ = {};
  staging_.free();
  memory_.free_all_idle();
}

void Stream::synchronize() {
  if (!pending_) return;
  {
    const Context::Scope scope(context_);
    context_.call(&Api::synchronize, handle());
  }
  for (const auto& [staged, to] : staged_downloads_) copy_on_host(to.data(), staged, to.bytes());
  staged_downloads_.clear();
  staging_.reset();
  pending_ = graph_pending_ = false;
  launched_.clear();
  held_.clear();
  held_bytes_ = 0;
  status().last_launch = 0;
}

bool Stream::is_full() const {
  return launched_.size() + held_.size() >= kMostPendingCalls || held_bytes_ >= kMostHeldBytes;
}

void Stream::abandon() {
  host_ = nullptr;
  staged_downloads_.clear();
  try {
    synchronize();
    status().bad_index = 0;
  } catch (const Failure& failure) {
    context_.lose(failure.what());
  }
}

const Node* Stream::last_started() const {
  const int32_t number = graph_pending_ ? 0 : status().last_launch;
  return number > 0 && number <= std::ssize(launched_) ? launched_[number - 1] : nullptr;
}

}  // namespace brz::cuda
