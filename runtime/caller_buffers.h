// Which of the caller's buffers a run can use as they are.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace brz {

class Growth;

/// How a graph uses its inputs and results, as far as that decides where they may lie.
class BufferPlan {
 public:
  explicit BufferPlan(const Graph& graph);

  /// Whether nothing but transfers read the input, which may therefore lie on a GPU.
  bool only_transfers(size_t input) const { return only_transferred_[input]; }
  /// The GPU that the first transfer of the input goes to, or -1.
  int first_gpu(size_t input) const { return first_gpus_[input]; }
  /// Whether each run makes the result in other memory. Otherwise it may be a value that the
  /// executor keeps for later runs, as an initializer's is.
  bool is_made_anew(size_t result) const { return made_anew_[result]; }

 private:
  friend class Destinations;

  struct ResultInfo {
    size_t position;   // among the graph's results
    bool is_only_use;  // no node and no other result uses the value
    bool has_own_memory;
    bool is_whole_output;  // the session hands it on without reading it
  };

  std::vector<bool> only_transferred_;
  std::vector<int> first_gpus_;
  std::vector<bool> made_anew_;
  std::unordered_map<Value, ResultInfo> results_;
};

/// Where one run's results are wanted.
class Destinations {
 public:
  Destinations() = default;
  /// `tensors` is empty, or has a pointer, which may be null, for each result of the graph.
  /// Without any, results are wanted on `gpu`, or on the host if that is -1.
  Destinations(const BufferPlan& plan, std::span<const Tensor* const> tensors, int gpu = -1)
      : plan_(&plan), tensors_(tensors), gpu_(gpu) {}

  /// The caller's tensor in which `value`, of that many bytes, can be computed, or null. The code
  /// that computes it can write to the host's memory and, unless `gpu` is -1, to that GPU's.
  const Tensor* find(Value value, int64_t bytes, int gpu = -1) const {
    return is_empty() ? nullptr : look_up(value, bytes, gpu);
  }

  // In these, `download` is the result of a transfer from `gpu` to the host.
  /// Whether the caller wants the value on that GPU, so that it need not be downloaded.
  bool wants_on(Value download, int gpu) const;
  /// The same, but only if the caller has given no tensor.
  bool leaves_on(Value download, int gpu) const { return gpu == gpu_ && wants_on(download, gpu); }
  /// Whether the transfer's operand shares its memory with no input, weight or other result.
  bool has_own_memory(Value download) const { return plan_->results_.at(download).has_own_memory; }

  Growth* growth = nullptr;  // whose buffers are destinations too

 private:
  bool is_empty() const { return tensors_.empty() && growth == nullptr; }
  const Tensor* at(size_t position) const;
  const Tensor* look_up(Value value, int64_t bytes, int gpu) const;

  const BufferPlan* plan_ = nullptr;
  std::span<const Tensor* const> tensors_;
  int gpu_ = -1;
};

}  // namespace brz
