// What an import rule asks of a node's inputs, in any format.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "importers/common/known_integers.h"
#include "ir/builder.h"

namespace brz {

/// Every accessor throws if the node lacks what is asked for, or has it in another form.
class RuleInputs {
 public:
  explicit RuleInputs(Evaluator& evaluator) : evaluator_(evaluator) {}
  virtual ~RuleInputs() = default;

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
  /// The elements of an input that is used as sizes or positions.
  Integers integer_inputs(int64_t index) const;
  Integer integer_input(int64_t index) const;

 private:
  Evaluator& evaluator_;
};

}  // namespace brz
