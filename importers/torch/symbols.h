// The Python numbers of a graph: literals, and PyTorch's formulas over symbols.
#pragma once

#include <map>

#include "formulas/integers.h"
#include "importers/torch/program.h"

namespace brz::aten {

class Symbols {
 public:
  explicit Symbols(Graph& graph) : graph_(&graph) {}

  /// Whether the argument is a symbol that nothing has defined yet.
  bool is_new(const Argument& argument) const;
  void define(const std::string& symbol, const Size& size) { known_[symbol] = {size, {}}; }
  /// As a scalar of any type.
  void define(const std::string& symbol, Value value) { known_[symbol] = {std::nullopt, value}; }

  /// A bool, i64 or f64 scalar.
  Value value_of(const Argument& number) const;
  Integer integer_of(const Argument& number) const;
  /// Equal formulas give equal sizes.
  Size size_of(const Argument& number);
  Shape shape_of(const std::vector<Argument>& sizes);

 private:
  const Integer& symbol(const std::string& name) const;
  std::optional<Size> as_size(const Argument& number) const;

  Graph* graph_;
  std::map<std::string, Integer> known_;
  std::map<std::string, Size> computed_sizes_;  // by the spelling of their formulas
};

}  // namespace brz::aten
