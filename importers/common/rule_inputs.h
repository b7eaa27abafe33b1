// The form of an import rule, and what it asks of a node's inputs, in any format.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "importers/common/known_integers.h"
#include "ir/builder.h"

namespace brz {

/// Every accessor throws if the node lacks what is asked for, or has it in another form.
class RuleInputs {
 public:
  RuleInputs(Graph& graph, Evaluator& evaluator) : graph_(graph), evaluator_(evaluator) {}
  virtual ~RuleInputs() = default;

  Graph& graph() const { return graph_; }
  virtual int64_t input_count() const = 0;
  virtual Value input(int64_t index) const = 0;
  virtual std::string_view input_name(int64_t index) const = 0;
  /// For messages: `input 'x'`.
  std::string input_role(int64_t index) const;

  Value input_of_rank(int64_t index, int64_t rank) const;
  Value input_of_min_rank(int64_t index, int64_t rank) const;
  /// An input of one element, at rank 0.
  Value scalar_input(int64_t index) const { return reshape(input(index), {}); }
  Values inputs(int64_t first = 0) const;

  /// An input whose value decides the graph's structure: see Evaluator::evaluate.
  Tensor constant_input(int64_t index) const;
  std::optional<Tensor> try_evaluate(Value value) const { return evaluator_.try_evaluate(value); }
  std::optional<bool> try_decide(Value condition) const { return evaluator_.try_decide(condition); }
  Size evaluated_size(Value value) const { return evaluator_.size_of(value); }
  /// The elements of an input that is used as sizes or positions.
  Integers integer_inputs(int64_t index) const;
  Integer integer_input(int64_t index) const;
  /// An input that holds a shape, whose sizes may be computed at run time.
  Shape shape_input(int64_t index) const { return to_sizes(integer_inputs(index)); }

 private:
  Graph& graph_;
  Evaluator& evaluator_;
};

/// The function of an import rule. A format has its own `Node`, and its own `Results` for outputs
/// that are not all tensors. Rules that formats share take `RuleInputs`.
template <class Node, class Results>
using RuleFunction = std::variant<Value (*)(const RuleInputs&), Value (*)(const Node&),
                                  Values (*)(const Node&), Results (*)(const Node&)>;

template <class Node, class Results>
Results call_rule(const RuleFunction<Node, Results>& function, const Node& node) {
  const auto call = [&](auto build) -> Results {
    const auto outputs = build(node);
    if constexpr (std::is_same_v<decltype(outputs), const Value>) {
      return {outputs};
    } else {
      return {outputs.begin(), outputs.end()};
    }
  };
  return std::visit(call, function);
}

}  // namespace brz
