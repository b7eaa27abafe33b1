// Imports the calls of one graph, and holds what they have made.
#pragma once

#include <unordered_map>

#include "formulas/numbers/random.h"
#include "importers/common/evaluator.h"
#include "importers/torch/symbols.h"

namespace brz::aten {

class Scope {
 public:
  Scope(Graph& graph, Evaluator& evaluator) : graph(graph), evaluator(evaluator), symbols(graph) {}

  /// Gives `value` the declared name, element type and sizes. Those that are new symbols take its
  /// own. PyTorch's formulas for sizes replace Braze's, so that equal sizes are spelled alike.
  void define(const Declared& declared, Value value);
  void add(const Call& call);
  /// A tensor, or a number as a scalar.
  Value value_of(const Argument& argument) const;
  bool is_complex(const std::string& name) const { return complex_.contains(name); }

  /// Imports a branch or a loop's body, which sees this scope's symbols.
  Values call(const Program& program, const Values& operands, RandomSite inner_site) const;

  Graph& graph;
  Evaluator& evaluator;
  Symbols symbols;
  RandomSite site;

 private:
  void define_number(const Declared& declared, Value value);

  std::unordered_map<std::string, Value> values_;
  std::unordered_set<std::string> complex_;
};

/// From the order of the axes in memory to PyTorch's, and back.
Value from_memory(Value x, const Declared& declared);
Value to_memory(Value x, const Declared& declared);

}  // namespace brz::aten
