// Lets the tensors of a state grow in place, in a graph that passes/restructure/grow_in_place.h has
// prepared.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// A tensor that may have spare room after its elements on one axis, and may then lie on a GPU.
class GrowingTensor {
 public:
  /// It has no room, and is never written.
  explicit GrowingTensor(Tensor dense) : buffer_(std::move(dense)) {}

  /// Of its real sizes, but laid out with the room, so that only a `with_room` node may read it.
  Tensor stand_in() const;
  /// A copy of its elements alone, on the host.
  Tensor snapshot() const;
  /// One that can grow apart from this one.
  GrowingTensor copy() const;
  int64_t axis() const { return axis_; }

 private:
  friend class Growth;

  bool has_room() const { return axis_ >= 0; }
  int64_t capacity() const { return has_room() ? buffer_.dims()[axis_] : 0; }
  /// It stays on the host if `gpu` is -1, or has no room.
  GrowingTensor with_capacity(int64_t axis, int64_t capacity, int gpu) const;
  Tensor buffer_on_host() const;

  Tensor buffer_;
  /// On a GPU, saving single rows would take longer than copying all. So a call that writes over
  /// some makes its result here.
  Tensor spare_;
  int64_t axis_ = -1;
  int64_t length_ = 0;  // on that axis
};

/// Which results of a graph append to which inputs.
class GrowthPlan {
 public:
  struct Append {
    size_t input;
    int64_t axis;
    int gpu;  // or -1
  };

  GrowthPlan() = default;
  explicit GrowthPlan(const Graph& graph);

  /// Null unless that result grows in place.
  const Append* find(size_t result) const;

 private:
  friend class Growth;

  std::unordered_map<size_t, Append> by_result_;
  std::unordered_map<Value, Append> by_parameter_;
};

/// One run's growth. Until `commit`, each tensor that was lent still has its old elements up to its
/// old length, or gets them back when this is destroyed.
class Growth {
 public:
  Growth(const GrowthPlan& plan, size_t input_count) : plan_(plan), lent_(input_count) {}
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;
  ~Growth() { restore_rows(); }

  /// The run takes `tensor.stand_in()` as that input, and leaves its result in `tensor`.
  void lend(size_t input, GrowingTensor& tensor) { lent_[input].emplace(Loan{&tensor, tensor}); }
  bool appends(size_t result) const { return plan_.find(result) != nullptr; }
  bool is_lent(size_t result) const { return loan_for(result) != nullptr; }
  /// Ends all loans, for a run that starts again. Gives its inputs with no stand-ins among them.
  std::vector<Tensor> withdraw(std::span<const Tensor> inputs);
  void commit() { overwritten_.clear(); }

  /// Runs a `with_room` or `without_room` node, unless it has nothing that was lent.
  std::optional<std::vector<Tensor>> run(const Node& node, std::span<const Tensor* const> operands,
                                         Bindings& sizes);
  /// The buffer in which that result is to be made, and the same by the buffer that it appends to.
  /// Null unless `with_room` has given one.
  const Tensor* target(size_t result) const;
  const Tensor* target_after(const Tensor& roomy) const;

 private:
  struct Loan {
    GrowingTensor* tensor;
    GrowingTensor original;
    const Tensor* target = nullptr;
  };

  struct Overwritten {
    Tensor buffer;
    int64_t offset;
    std::vector<std::byte> bytes;
  };

  std::optional<std::vector<Tensor>> give_room(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes);
  const Loan* loan_for(size_t result) const;
  /// Makes sure that the rows from `starts` on can come back, and says where the result goes.
  const Tensor* protect_rows(GrowingTensor& tensor, const Tensor& starts, int64_t count);
  void restore_rows();

  const GrowthPlan& plan_;
  std::vector<std::optional<Loan>> lent_;  // by input
  std::vector<Overwritten> overwritten_;
};

}  // namespace brz
