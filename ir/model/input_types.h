// Turns what a model declares of its inputs into types with symbolic sizes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/model/model.h"

namespace brz {

class InputTypes {
 public:
  /// Throws if the options do not fit the inputs. Both must outlive this.
  InputTypes(Graph& graph, const std::vector<Port>& inputs, const ImportOptions& options);

  /// The type of an input that has a `dtype`. Sizes of one name share a symbol, unless
  /// the options say that they differ.
  Type type_of(const Port& input);

 private:
  bool is_shared(const DeclaredSize& size) const;
  void adopt_sizes(const Port& input, const Tensor& value);
  Size size_of(const DeclaredSize& size, const std::string& fallback_name);

  Graph& graph_;
  const ImportOptions& options_;
  std::map<std::string, Size> named_sizes_;
};

struct SymbolSource {
  size_t input;  // among the graph's
  int64_t axis;
};

/// The axis of a tensor input that gives `symbol` its value, if one does.
std::optional<SymbolSource> find_input_symbol(const Graph& graph, const std::string& symbol);

}  // namespace brz
