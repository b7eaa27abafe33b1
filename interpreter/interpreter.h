// Runs a graph node by node. It defines what the IR means, evaluates for the constant folder, and
// is the executor's way of stepping through whatever is not one compiled entry function.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace brz {

class StringPool;

class RunContext;

namespace interpreter {
struct PlannedRegion;
class Walker;
}  // namespace interpreter

/// One run, which has ended, of a fusion's compiled kernel, a transfer or an opaque op.
struct KernelRun {
  const Node& node;
  std::span<const Tensor* const> operands;
  std::span<const Tensor> results;
  const Bindings& sizes;
  double seconds;
  RunContext& context;
};

using KernelWatch = std::function<void(const KernelRun&)>;

/// Runs the `function` of a `host_call` on its operands, without the first. Throws to end the run.
using HostFunctions = std::function<std::vector<Tensor>(int64_t function, std::vector<Tensor>)>;

/// What one run gets from its caller. By itself it uses one thread and never stops a run.
class RunContext {
 public:
  virtual ~RunContext() = default;

  /// Calls `body(begin, end)` on disjoint ranges that cover 0 to `count`, perhaps on several
  /// threads. `item_cost` is roughly one item's time in cycles. What `body` throws ends the loop
  /// and is thrown on. Results must not depend on the ranges.
  virtual void parallel_for(int64_t count, int64_t item_cost,
                            const std::function<void(int64_t, int64_t)>& body);

  /// Called between nodes and in long kernels, on any thread of a loop. Throws to end the run.
  virtual void poll() {}

  /// Offered each `cluster` and `fusion`, and each node that `hands_over`, before it is
  /// interpreted. It returns the results if it ran the node, and then has set the symbols that the
  /// node defines. The operands may be unaligned.
  virtual std::optional<std::vector<Tensor>> run_compiled(const Node& node,
                                                          std::span<const Tensor* const> operands,
                                                          Bindings& sizes);

  /// Waits for the work that `run_compiled` has only begun. Called before other runs can see a
  /// value that is kept.
  virtual void complete() {}

  /// The tensor, or a copy of one that `run_compiled` has left on a GPU.
  virtual Tensor on_host(const Tensor& tensor) { return tensor; }

  /// With a watch: how long the latest fusion took by its device's own clock, if it has one.
  virtual std::optional<double> device_seconds() { return std::nullopt; }

  /// Null where the session has no host.
  virtual const HostFunctions* host_functions() const { return nullptr; }

  /// Those operands of the fusion given to `run_compiled` that nothing reads afterwards.
  std::vector<const Tensor*> expiring;
  /// If given, this sees each kernel: clusters that do not time their own are stepped through.
  const KernelWatch* watch = nullptr;
  /// Holds the run's texts. Null where no op that is `per_run` can be met.
  StringPool* strings = nullptr;
};

/// Sets the symbols that the graph's inputs define. Throws an error that gives the expected and
/// the given type if an input does not fit.
Bindings bind_inputs(const Graph& graph, std::span<const Tensor> inputs);

/// Runs one node without regions: checks its requirements, and sets the symbols that it defines.
std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor> operands,
                                  Bindings& sizes, RunContext& context);

/// Runs a region that uses no outside values, and keeps nothing of it.
std::vector<Tensor> interpret_region(const Region& region, std::span<const Tensor> arguments,
                                     Bindings& sizes, RunContext& context);

/// One graph, ready to run on many threads at once. The graph must outlive it.
///
/// Values are freed after their last use. What depends on constants alone and is not much larger
/// than they are, such as transposed weights, is computed when its region first runs and then
/// kept. So are the results of a `cluster` marked `once`.
class Interpreter {
 public:
  /// `order`, if given, has the nodes of the graph's body in another order in which they can run.
  explicit Interpreter(const Graph& graph, std::span<const Node* const> order = {});
  ~Interpreter();

  interpreter::PlannedRegion& planned_body() const { return *body_; }

  /// Computes now what the graph's body would keep from its first run.
  void prepare(RunContext& context) const;

  /// A result may share its elements with an input, a constant or another result. Texts come and
  /// go in tensors that own them. `run_body`, if given, stands in for running the body's steps.
  std::vector<Tensor> run(std::span<const Tensor> inputs, RunContext& context,
                          const std::function<void(interpreter::Walker&)>& run_body = {}) const;

 private:
  const Graph& graph_;
  std::unique_ptr<interpreter::PlannedRegion> body_;
};

/// Runs `graph` once on this thread.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace brz
