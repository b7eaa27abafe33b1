// Lets the tensors of a state grow in place, in a graph that passes/restructure/grow_in_place.h has
// prepared.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// A tensor that may have spare room after its elements on one axis.
class GrowingTensor {
 public:
  /// It has no room, and is never written.
  explicit GrowingTensor(Tensor dense) : buffer_(std::move(dense)) {}

  /// Of its real sizes, but laid out with the room, so that only a `with_room` node may read it.
  Tensor stand_in() const;
  /// A copy of its elements alone.
  Tensor snapshot() const;
  /// One that can grow apart from this one.
  GrowingTensor copy() const;
  int64_t axis() const { return axis_; }

 private:
  friend class Growth;

  bool has_room() const { return axis_ >= 0; }
  int64_t capacity() const { return has_room() ? buffer_.dims()[axis_] : 0; }
  GrowingTensor with_capacity(int64_t axis, int64_t capacity) const;

  Tensor buffer_;
  int64_t axis_ = -1;
  int64_t length_ = 0;  // on that axis
};

/// Which results of a graph append to which inputs.
class GrowthPlan {
 public:
  struct Append {
    size_t input;
    int64_t axis;
  };

  GrowthPlan() = default;
  explicit GrowthPlan(const Graph& graph);

  /// Null unless that result grows in place.
  const Append* find(size_t result) const;

 private:
  friend class Growth;

  std::unordered_map<size_t, Append> by_result_;
  std::unordered_map<Value, size_t> inputs_;  // by parameter, and by the value that it becomes
};

/// One run's growth. Until `commit`, each tensor that was lent still has its old elements up to its
/// old length, or gets them back when this is destroyed.
class Growth {
 public:
  Growth(const GrowthPlan& plan, size_t input_count) : plan_(plan), lent_(input_count) {}
  Growth(const Growth&) = delete;
  Growth& operator=(const Growth&) = delete;
  ~Growth();

  /// The run takes `tensor.stand_in()` as that input, and leaves its result in `tensor`.
  void lend(size_t input, GrowingTensor& tensor) { lent_[input] = &tensor; }
  bool is_lent(size_t result) const;
  void commit() { overwritten_.clear(); }

  /// Runs a `with_room` or `without_room` node, unless it has nothing that was lent.
  std::optional<std::vector<Tensor>> run(const Node& node, std::span<const Tensor* const> operands,
                                         Bindings& sizes);
  /// The buffer in which a cluster is to make that value of that many bytes, or null.
  const Tensor* destination(Value value, int64_t bytes) const;

 private:
  struct Overwritten {
    Tensor buffer;
    int64_t offset;
    std::vector<std::byte> bytes;
  };

  std::optional<std::vector<Tensor>> give_room(const Node& node,
                                               std::span<const Tensor* const> operands,
                                               Bindings& sizes);
  GrowingTensor* lent_for(Value value) const;
  void save_rows(const GrowingTensor& tensor, const Tensor& starts, int64_t count);

  const GrowthPlan& plan_;
  std::vector<GrowingTensor*> lent_;  // by input
  std::vector<Overwritten> overwritten_;
};

}  // namespace brz
