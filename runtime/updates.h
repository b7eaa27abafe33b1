// Takes the last step of a call's updates to large variables, in their own memory.
// passes/partition/update_in_place.h has set that step apart. The run skips it, and gives its
// operands instead.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// One skipped cluster of one run.
struct Update {
  const Node& fusion() const { return *cluster->regions.front().nodes.front(); }
  /// The old value of the variable that the fusion's result replaces.
  const Tensor& old_value(size_t result) const;
  bool is_scatter() const { return fusion().regions.front().results.front().op() == Op::scatter; }
  std::span<const Tensor> fusion_operands() const {
    return std::span(operands).first(fusion().operands.size());
  }
  /// For a scatter: the variable as it was before, from host copies of the operands as they are
  /// after all, some or none of it.
  Tensor undone(std::span<const Tensor> on_host) const;

  const Node* cluster;
  std::span<const size_t> results;  // the positions of the fusion's among the graph's
  std::span<const std::string> symbols;
  std::vector<Tensor> operands;  // of the cluster, which start with the fusion's
  Bindings sizes;                // of those symbols
  bool may_overwrite = false;
  std::vector<Tensor> new_values;
};

std::vector<const Tensor*> pointers_to(std::span<const Tensor> tensors);

/// The updates that a run has left, with the means to take them.
struct PendingUpdates {
  /// Says that a variable on a GPU may have been written to. `restore` gives its old value on the
  /// host, or throws and may be called again.
  using OnDamage = std::function<void(const Tensor& variable, std::function<Tensor()> restore)>;

  std::vector<Update> updates;
  /// Fills in all `new_values`, or throws and leaves each variable as it was or as `on_damage`
  /// says.
  std::function<void(std::span<Update>, const OnDamage& on_damage)> apply;
};

class UpdatePlan {
 public:
  UpdatePlan() = default;
  /// Appends to the graph's results what its updates need.
  explicit UpdatePlan(Graph& graph);

  bool is_empty() const { return steps_.empty(); }
  /// Takes those results out again.
  std::vector<Update> take(std::span<const Tensor> inputs, std::vector<Tensor>& results) const;

 private:
  struct Step {
    const Node* cluster;
    std::vector<size_t> results;
    std::vector<size_t> operands;  // among the graph's inputs, followed by its results
    std::vector<std::string> symbols;
    size_t symbol_values = 0;  // likewise
  };

  size_t own_results_ = 0;
  std::vector<Step> steps_;
};

}  // namespace brz
