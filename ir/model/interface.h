// The model's inputs and outputs, as a graph's roles state them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace brz {

/// The places that one input or output of the model takes among those of the graph.
struct PortParts {
  std::string name;
  size_t first = 0;
  size_t end = 0;
  std::optional<size_t> presence;
  std::optional<size_t> data;    // the tensor, or the elements of a sequence
  std::optional<size_t> layout;  // an output that is a tensor has one if its rank varies
  std::optional<size_t> keys;    // of a map, whose values are the data
  bool is_sequence = false;
};

/// Leaves out the entropy and the variables. Throws if the parts of a sequence are not in order.
std::vector<PortParts> group_by_role(const std::vector<std::string>& names,
                                     const std::vector<Role>& roles);

/// Keeps the outputs with these names, in this order, and those of variables. `find` gives a value
/// for any other name, or throws.
void select_outputs(Graph& graph, const std::vector<std::string>& names,
                    const std::function<Value(const std::string&)>& find);

/// Only a variable's new value may stay on a GPU. All other outputs come back to the host.
inline bool may_stay_on_gpu(Role role, Value output) {
  return role == Role::variable && output.dtype() != DType::string;
}

/// Checks that the roles are in order, and fit the types.
void verify_interface(const Graph& graph);

}  // namespace brz
