// The queue of one run's work on one GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cuda/gate.h"
#include "runtime/cuda/memory_pool.h"
#include "runtime/cuda/staging.h"
#include "runtime/executable.h"

namespace brz {
class RunContext;
}

namespace brz::cuda {

struct Launch {
  const Node* fusion;
  const DeviceImage* image;
  FunctionHandle function;
  int64_t blocks;
};

/// Two tensors of one size, which is not 0.
struct Copy {
  Tensor host;
  Tensor device;
};

using ExecutableGraph = Owned<ExecutableGraphHandle, &Api::destroy_executable_graph>;

/// For one thread at a time.
class Stream {
 public:
  explicit Stream(const Context& context);

  const Context& context() const { return context_; }
  StreamHandle handle() const { return stream_.get(); }
  MemoryPool& memory() { return memory_; }
  /// Until `abandon`, the threads of `host` share large copies to and from the staging memory.
  void copy_with(RunContext& host) { host_ = &host; }

  void wait_for(Gate& gate) { pending_ = gate.hold_back(handle(), gate_waits_seen_) || pending_; }

  /// Tensors that follow each other in one block, `packed_size` apart, go in one copy.
  void upload(std::span<const Copy> copies);
  /// The same. The host's tensors are ready after the next synchronization.
  void download(std::span<const Copy> copies);
  /// Keeps the GPU busy with an upload of arbitrary bytes, if there is pinned memory for it.
  void upload_filler(DevicePointer to, int64_t bytes);
  /// `from` is on the GPU of `source`, the stream that wrote it.
  void copy_from(Stream& source, const Tensor& from, const Tensor& to);
  /// The status and the launch's number among `arguments` are filled in here.
  void launch(const Launch& launch, std::span<int64_t> arguments);

  /// A graph of the launches that `body` makes, none of which runs. Null if the driver makes none.
  std::unique_ptr<ExecutableGraph> capture(const std::function<void()>& body);
  void launch(const ExecutableGraph& graph);

  /// See DeviceParameter. Empty until a run needs them.
  Tensor& counters() { return counters_; }
  /// The working memory of the stream's largest plan. Smaller ones share it, as one runs at a time.
  std::weak_ptr<const Tensor>& arena() { return arena_; }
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
  bool is_running_graph() const { return graph_pending_; }

 private:
  struct StagedDownload {
    const std::byte* staged;
    Tensor to;
  };

  volatile DeviceStatus& status() const { return *static_cast<DeviceStatus*>(status_.get()); }
  Result call_kernel(const Launch& launch);
  void upload_series(std::span<const Copy> copies, int64_t bytes);
  void download_series(std::span<const Copy> copies, int64_t bytes);
  void copy_on_host(std::byte* to, const std::byte* from, int64_t bytes);
  void wait_for(Stream& other);
  void hold(const Tensor& host_tensor);

  const Context& context_;
  Owned<StreamHandle, &Api::destroy_stream> stream_;
  Owned<EventHandle, &Api::destroy_event> event_;
  Owned<void*, &Api::free_pinned> status_;
  Staging staging_;
  MemoryPool memory_;
  Tensor counters_;
  std::weak_ptr<const Tensor> arena_;
  RunContext* host_ = nullptr;
  int64_t gate_waits_seen_ = 0;
  GraphHandle open_graph_ = nullptr;  // which takes the launches, during `capture`
  GraphNodeHandle last_node_ = nullptr;
  std::vector<void*> parameters_;

  // Since the last synchronization.
  bool pending_ = false;
  bool graph_pending_ = false;
  std::vector<const Node*> launched_;
  std::vector<StagedDownload> staged_downloads_;
  std::vector<Tensor> held_;  // the host memory that copies use without staging
  int64_t held_bytes_ = 0;
};

}  // namespace brz::cuda
