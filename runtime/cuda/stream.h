// The queue of one run's work on one GPU.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/cuda/memory_pool.h"
#include "runtime/executable.h"

namespace brz::cuda {

/// For one thread at a time. Its copies take tensors that are not empty.
class Stream {
 public:
  explicit Stream(const Context& context);

  const Context& context() const { return context_; }
  MemoryPool& memory() { return memory_; }

  void upload(const Tensor& from, const Tensor& to);
  /// `to` is ready after the next synchronization.
  void download(const Tensor& from, const Tensor& to);
  /// `from` is on the GPU of `source`, the stream that wrote it.
  void copy_from(Stream& source, const Tensor& from, const Tensor& to);
  /// The status and the launch's number among `arguments` are filled in here. `node` is for
  /// `last_started`.
  void launch(const Node& node, FunctionHandle function, const DeviceImage& image, int64_t blocks,
              std::span<int64_t> arguments);
  /// See DeviceParameter. Empty until a run needs them.
  Tensor& counters() { return counters_; }
  /// No work may be pending.
  void free_idle_memory();

  /// Does nothing if no work is pending.
  void synchronize();
  /// Whether so much is pending that it is time to synchronize.
  bool is_full() const;
  /// Waits for the work, whatever it is, and forgets it. If that fails, the GPU is lost.
  void abandon();

  /// These tell of the work that has run so far, and hold even after a fault.
  bool met_bad_index() const { return status().bad_index != 0; }
  const Node* last_started() const;

 private:
  volatile DeviceStatus& status() const { return *static_cast<DeviceStatus*>(status_.get()); }
  void wait_for(Stream& other);
  void hold(const Tensor& host_tensor);

  const Context& context_;
  Owned<StreamHandle, &Api::destroy_stream> stream_;
  Owned<EventHandle, &Api::destroy_event> event_;
  Owned<void*, &Api::free_pinned> status_;
  MemoryPool memory_;
  Tensor counters_;

  bool pending_ = false;
  std::vector<const Node*> launched_;  // since the last synchronization
  std::vector<Tensor> held_;           // the host memory that pending copies use
  int64_t held_bytes_ = 0;
  std::vector<void*> parameters_;
};

}  // namespace brz::cuda
