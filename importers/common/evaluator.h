// Computes values during import, for rules that need an operand such as `axes` to be a constant.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace brz {

class Evaluator {
 public:
  /// The value, if it follows from constants through small tensors. Each node is looked at once.
  std::optional<Tensor> try_evaluate(Value value);
  /// Likewise, for a bool of one element.
  std::optional<bool> try_decide(Value condition);
  /// Like `to_size`, but a constant where `try_evaluate` finds one.
  Size size_of(Value value);

  /// Where `try_evaluate` fails, throws `InputValuesNeeded` if values of the graph's inputs would
  /// help, and otherwise an error that says what stands in the way. `role` names the value in it.
  Tensor evaluate(Value value, std::string_view role);

  /// The evaluator forgets what it learns while this lives. Nodes may be destroyed after that.
  class Checkpoint {
   public:
    explicit Checkpoint(Evaluator& evaluator)
        : evaluator_(evaluator), known_(evaluator.seen_.size()) {}
    Checkpoint(const Checkpoint&) = delete;
    Checkpoint& operator=(const Checkpoint&) = delete;
    ~Checkpoint();

    /// Forgets nothing after all.
    void keep() { known_ = SIZE_MAX; }

   private:
    Evaluator& evaluator_;
    size_t known_;
  };

 private:
  std::vector<Tensor> compute(const Node& node) const;
  void remember(const Node& node, std::vector<Tensor> results);

  /// No results for a node that cannot be computed.
  std::unordered_map<const Node*, std::vector<Tensor>> results_;
  std::vector<const Node*> seen_;  // the keys of `results_`, oldest first
};

}  // namespace brz
