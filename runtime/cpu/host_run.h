// One run on the host: it gives the interpreter threads, and runs compiled code in its place.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <thread>

#include "interpreter/interpreter.h"
#include "runtime/caller_buffers.h"
#include "runtime/cpu/entry_watch.h"
#include "runtime/cpu/guarded_call.h"
#include "runtime/cpu/result_memory.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/cpu/timing_abi.h"
#include "runtime/cpu/workspace.h"
#include "runtime/loaded_executable.h"
#include "support/stopwatch.h"

namespace brz {

/// Compiled code only tells that a check failed. The run then declines the node, so the
/// interpreter steps through it and throws the error, with the node's name and the values at fault.
class HostRun final : public RunContext, private TimedHostContext {
 public:
  HostRun(const LoadedExecutable& loaded, ThreadPool& pool, Workspace& workspace,
          ResultMemory& results, const std::function<void()>& poll, Destinations destinations = {});

  void parallel_for(int64_t count, int64_t item_cost,
                    const std::function<void(int64_t, int64_t)>& body) override;
  void poll() override;
  std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                  std::span<const Tensor* const> operands,
                                                  Bindings& sizes) override;

  const HostFunctions* host_functions() const override { return functions; }

  /// Does all that can fail of an update on the host, and gives it memory for its new values.
  void prepare(Update& update);
  /// This cannot fail, and does not poll if the run has no `poll`.
  void finish(Update& update);

  /// The most bytes that compiled code has asked for at once.
  int64_t largest_request() const { return largest_request_; }

  const EntryWatch* entry_watch = nullptr;
  const HostFunctions* functions = nullptr;

 private:
  using Results = std::optional<std::vector<Tensor>>;
  struct InterpretedLoop;

  Results run_cluster(const Node& node, std::span<const Tensor* const> operands, Bindings& sizes);
  Results run_fusion(const Node& node, std::span<const Tensor* const> operands, Bindings& sizes);
  int32_t launch_fusion(const KernelCall& calls, std::span<const Tensor* const> operands,
                        std::span<const Tensor> results, Bindings& sizes);
  void share_loop(int64_t count, int64_t item_cost, ThreadPool::Body body, void* state,
                  const void* prefetch, void (*while_waiting)(void*) = nullptr);
  int32_t launch(int64_t kernel, const int64_t* arguments, int64_t items, int64_t item_cost,
                 int64_t scratch_bytes);
  const std::byte* operand_memory(const Tensor& operand);
  std::byte* result_memory(std::byte* home, int64_t bytes);
  void* allocate_result_memory(int64_t result, int64_t bytes);
  void* reserve_memory(int64_t buffer, int64_t bytes);
  int32_t poll_with_status();
  int32_t begin_fusion();
  int32_t end_fusion(int64_t fusion, const int64_t* arguments, const int64_t* symbols);

  /// `Member` as a callback of HostContext. An exception must not unwind through generated code, so
  /// it waits in `error_`, and the callback returns null or the status 1.
  template <auto Member, class Result, class... Arguments>
  static Result callback(HostContext* context, Arguments... arguments) noexcept;

  const LoadedExecutable& loaded_;
  ThreadPool& pool_;
  Workspace& workspace_;
  ResultMemory& results_;
  const std::function<void()>& poll_;
  Destinations destinations_;
  const Node* cluster_ = nullptr;  // whose entry function is running
  GuardedCall* guards_ = nullptr;  // of the code that is running
  std::optional<Stopwatch> fusion_clock_;
  int64_t cost_since_poll_ = 0;
  int64_t largest_request_ = 0;
  std::exception_ptr error_;
  const std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> is_ending_ = false;  // because a thread of an interpreted loop has thrown
};

}  // namespace brz
